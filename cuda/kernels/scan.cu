// An exclusive prefix sum in place, in one pass. The includer defines THREADS and ITEMS.
#include "kernels/block_scan.cuh"
#include "kernels/lookback.cuh"

// A block for each tile. `state` is zeroed: the ticket counter, then a word for each tile.
KERNEL __launch_bounds__(THREADS) exclusive_sum(i64 count, u64* items, u64* state) {
  __shared__ BlockScan<u64, THREADS> block_scan;
  __shared__ u64 before_tile;

  u32 tile = take_ticket((u32*)state);
  i64 first = ((i64)tile * THREADS + warp_index() * WARP) * ITEMS + lane_index();

  u64 mine[ITEMS];
#pragma unroll
  for (int i = 0; i < ITEMS; ++i) mine[i] = first + i * WARP < count ? items[first + i * WARP] : 0;

  u64 warp_total = 0;
#pragma unroll
  for (int i = 0; i < ITEMS; ++i) {
    Sums<u64> row = warp_scan(mine[i]);
    mine[i] = warp_total + row.before;
    warp_total += row.total;
  }
  Sums<u64> warps = block_scan.over_warps(warp_total);

  if (warp_index() == 0) {
    Lookback<u64> chain(state + 1);
    if (tile && lane_index() == 0) chain.publish_own(tile, warps.total);
    u64 before = tile ? chain.warp_sum_before(tile) : 0;
    if (lane_index() == 0) {
      chain.publish_complete(tile, before + warps.total);
      before_tile = before;
    }
  }
  __syncthreads();

  u64 before_warp = before_tile + warps.before;
#pragma unroll
  for (int i = 0; i < ITEMS; ++i)
    if (first + i * WARP < count) items[first + i * WARP] = before_warp + mine[i];
}
