"""A pool of helper processes that outlives one compute, and how work gets there and back.

The processes are loky's, which do not import ``__main__``: a script needs no guard.
"""

from __future__ import annotations

import dis
import functools
import gc
import io
import os
import pickle
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import BrokenExecutor
from contextlib import contextmanager, suppress
from multiprocessing import resource_tracker
from types import CodeType, FunctionType
from typing import Any

import cloudpickle
from fsspec.implementations.memory import MemoryFileSystem

from dask_gpumr.engines.job import Job
from dask_gpumr.sources.arrays import is_on_gpu
from dask_gpumr.sources.files import TextFile

_THREAD_COUNTS = "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"
_IDLE_SECONDS = 60
_FEEDER_SECONDS = 2  # It never ends if it was writing to a helper that is now dead.
_idle: list[Pool] = []
_idle_lock = threading.Lock()


class CannotTravel(Exception):
    """Work that must stay in the user's process. None of it has run."""


class Pool:
    """It serves one compute at a time, so that a failure can stop all that it is doing."""

    def __init__(self, size: int) -> None:
        import loky

        self._surroundings = _surroundings(size)
        self._modules = _modules()
        environment = {
            "PYTHONHASHSEED": os.environ.get("PYTHONHASHSEED") or "6640",  # As Dask sets it.
            "LOKY_MAX_MEMORY_LEAK_SIZE": "1e18",  # A large partition is no leak.
            # A helper has one core.
            **{name: os.environ.get(name, "1") for name in _THREAD_COUNTS},
        }
        self._executor = loky.ProcessPoolExecutor(size, initializer=_initialise, env=environment)
        with _interrupts_blocked():
            self.started = self._executor.submit(bool)
        self._expiry: threading.Timer | None = None

    @staticmethod
    def take(size: int) -> Pool:
        """The idle pool, if it would behave as a new one does, or else a new one."""
        with _idle_lock:
            pool = _idle.pop() if _idle else None
        if pool and pool._expiry:
            pool._expiry.cancel()
            modules = _modules()
            reloaded = (modules.get(name, spec) is not spec for name, spec in pool._modules.items())
            if pool._surroundings == _surroundings(size) and not any(reloaded):
                with suppress(BrokenExecutor):
                    pool._modules, pool.started = modules, pool._executor.submit(bool)
                    return pool
            pool.kill()
        try:
            return Pool(size)
        except Exception as error:  # As in a daemon process, or without semaphores.
            raise CannotTravel from error

    def give_back(self) -> None:
        self._expiry = threading.Timer(_IDLE_SECONDS, self._expire)
        self._expiry.daemon = True
        with _idle_lock:
            _idle.append(self)
        self._expiry.start()

    def _expire(self) -> None:
        with _idle_lock:
            if self in _idle:
                _idle.remove(self)
                self._end(kill=False)

    def kill(self) -> None:
        self._end(kill=True)

    def _end(self, kill: bool) -> None:
        """A daemon thread of loky's frees the semaphores. If Python exits meanwhile, loky warns."""
        feeder = getattr(self._executor._call_queue, "_thread", None)
        self._executor.shutdown(wait=False, kill_workers=kill)
        if feeder:
            threading.Thread(target=_wait_for, args=[feeder], daemon=False).start()

    def call(self, pickled: bytes) -> Any:
        """What a pickled function of no arguments returns, or raises."""
        if self.started.exception():
            raise CannotTravel
        result, error, traceback = pickle.loads(self._executor.submit(_call, pickled).result())
        if error is not None:
            raise error.with_traceback(traceback)
        return result


def _wait_for(feeder: threading.Thread) -> None:
    """Another thread may have made it, and be about to start it."""
    end = time.monotonic() + _FEEDER_SECONDS
    while (left := end - time.monotonic()) > 0:
        with suppress(RuntimeError):
            return feeder.join(left)
        time.sleep(_FEEDER_SECONDS / 200)


def _surroundings(size: int) -> tuple[Any, ...]:
    return size, os.getpid(), os.getcwd(), list(sys.path), dict(os.environ)


def _modules() -> dict[str, Any]:
    """Reloading a module, as notebooks do, gives it a new spec."""
    return {name: getattr(module, "__spec__", None) for name, module in sys.modules.copy().items()}


@contextmanager
def _interrupts_blocked() -> Iterator[None]:
    """Processes that this thread starts inherit that, which covers them until `_initialise`."""
    resource_tracker.ensure_running()  # In Python 3.11, starting it unblocks them.
    before = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


def _initialise() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the user's process to handle.
    signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGINT])
    gc.freeze()
    gc.set_threshold(100_000)  # Groups are very many containers, which all stay alive.


def _call(pickled: bytes) -> bytes:
    from tblib import pickling_support

    try:
        work = pickle.loads(pickled)
    except Exception as error:  # As for a module that was not imported by its name.
        raise CannotTravel from error
    try:
        outcome: tuple[Any, ...] = work(), None, None
    except BaseException as error:
        pickling_support.install(error)
        outcome = None, error, error.__traceback__
    try:
        return _dumps(outcome, _Inbound)
    except Exception as error:
        error.add_note(
            "while sending a task's outcome from a helper process. "
            "To keep it in your own, use compute(scheduler='threads')."
        )
        raise


def _dumps(item: Any, pickler: Callable[[io.BytesIO], Any]) -> bytes:
    file = io.BytesIO()
    pickler(file).dump(item)
    return file.getvalue()


class _Inbound(cloudpickle.Pickler):  # type: ignore[misc]
    def reducer_override(self, item: Any) -> Any:
        if isinstance(item, UnicodeError | SyntaxError):  # tblib would lose their messages.
            return item.__reduce__()
        return super().reducer_override(item)


class _Outbound(cloudpickle.Pickler):  # type: ignore[misc]
    def __init__(self, file: io.BytesIO, jobs: Callable[[Job], bytes] | None = None) -> None:
        super().__init__(file)
        self._jobs = jobs

    def reducer_override(self, item: Any) -> Any:
        if isinstance(item, Job) and self._jobs:
            return _job, (self._jobs(item),)
        if _belongs_here(item):
            raise CannotTravel
        return super().reducer_override(item)


def packer() -> Callable[[Callable[[], Any]], bytes]:
    """A function that pickles work for `Pool.call`, and each Job in it only once."""
    jobs = functools.cache(lambda job: _dumps(job, _Outbound))

    def pack(work: Callable[[], Any]) -> bytes:
        try:
            return _dumps(work, functools.partial(_Outbound, jobs=jobs))
        except Exception as error:
            raise CannotTravel from error

    return pack


@functools.lru_cache(maxsize=2)
def _job(pickled: bytes) -> Job:
    """Tasks that share a Job share its compiled programs."""
    return pickle.loads(pickled)  # type: ignore[no-any-return]


def _belongs_here(item: Any) -> bool:
    """Whether a copy in another process would open the GPU, or give another answer."""
    if item is hash or isinstance(item, FunctionType):
        has_fixed_hashes = os.environ.get("PYTHONHASHSEED", "").isdigit()
        return not has_fixed_hashes and (item is hash or _calls_hash(item.__code__))
    is_pipe = isinstance(item, TextFile) and item.size is None
    return is_pipe or isinstance(item, MemoryFileSystem) or is_on_gpu(item)


def _calls_hash(code: CodeType) -> bool:
    if "hash" in code.co_names and code.co_name != "__hash__":
        steps = dis.get_instructions(code)
        if any((step.opname, step.argval) == ("LOAD_GLOBAL", "hash") for step in steps):
            return True
    return any(_calls_hash(inner) for inner in code.co_consts if isinstance(inner, CodeType))
