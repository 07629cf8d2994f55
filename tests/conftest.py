import pytest


@pytest.fixture(scope="session")
def cache_dir():
    from dask_gpumr.engines.cache import default_directory

    return default_directory()


def _has_gpu():
    try:
        import cupy

        return cupy.cuda.runtime.getDeviceCount() > 0
    except Exception:
        return False


@pytest.fixture(params=["emulated", *["cuda"] * _has_gpu()])
def gpu(request):
    if request.param == "cuda":
        from dask_gpumr.engines.cuda.runtime import CupyGpu as Gpu
    else:
        from tests.emulator import EmulatedGpu as Gpu
    gpu = Gpu()
    with gpu.using(gpu.new_stream()):
        yield gpu
