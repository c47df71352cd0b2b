"""The one way to spread work: over this machine's cores, or over a Dask cluster."""

import functools
import gc
import itertools
import multiprocessing
import os
import signal
import sys
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager
from multiprocessing.connection import Connection
from types import FrameType
from typing import Any, NamedTuple, TypeVar

from tqdm import tqdm

from firmware_gen.errors import EdgeascError
from firmware_gen.extras import require_extra

T = TypeVar("T")
R = TypeVar("R")

_TASKS_AHEAD = 4  # per worker
_CONNECT_SECONDS = 10
_WORKER_DIED = "A worker died, perhaps for lack of memory. Free some, or set EDGEASC_JOBS lower."


class _Pool(NamedTuple):
    submit: Callable[..., Any]  # (function, item) to a future
    width: int


def cores() -> int:
    """Return how many workers to run here: `EDGEASC_JOBS`, or the cores this process may use."""
    if jobs := os.environ.get("EDGEASC_JOBS"):
        if not jobs.isdecimal() or int(jobs) < 1:
            raise EdgeascError(f"EDGEASC_JOBS is {jobs!r}. Set it to a number of workers.")
        return int(jobs)
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def parallel_map(
    function: Callable[[T], R],
    items: Sequence[T],
    *,
    description: str,
    scheduler: str | None = None,
    threads: bool = False,
    workers: int | None = None,
) -> Generator[R, None, None]:
    """Yield `function(item)` for each item, in order, with progress on standard error.

    Only a few results per worker exist at a time. The first exception stops the work and is
    raised here. Local workers are spawned processes, at most `workers` of them, which end when
    this process does, however it ends. `threads` suits functions that release the GIL, and starts
    at once. With `scheduler`, tasks run on that Dask cluster, which repeats those of a lost worker.
    `function` must be importable (or a `functools.partial` of such) and safe to run twice.
    """
    if not items:
        return
    width = min(workers or cores(), cores(), len(items))
    opened: AbstractContextManager[_Pool] = (
        _cluster(scheduler) if scheduler else _threads(width) if threads else _processes(width)
    )
    pause = 0.5 if sys.stderr.isatty() else 5  # seconds; a log keeps every update
    bar = tqdm(total=len(items), desc=description, delay=pause, mininterval=pause)
    with bar, opened as pool:
        futures = (pool.submit(function, item) for item in items)
        pending = deque(itertools.islice(futures, _TASKS_AHEAD * pool.width))
        while pending:
            result = pending.popleft().result()
            pending.extend(itertools.islice(futures, 1))
            bar.update()
            yield result


@contextmanager
def _threads(width: int) -> Iterator[_Pool]:
    executor = ThreadPoolExecutor(width)
    try:
        yield _Pool(executor.submit, width)
    finally:
        executor.shutdown(wait=False, cancel_futures=True)


@contextmanager
def _processes(width: int) -> Iterator[_Pool]:
    context = multiprocessing.get_context("spawn")
    watched, held = context.Pipe(duplex=False)
    executor = ProcessPoolExecutor(width, context, _start_worker, (watched, cores() // width))
    try:
        yield _Pool(executor.submit, width)
        executor.shutdown()
    except BrokenExecutor:
        raise EdgeascError(_WORKER_DIED) from None
    finally:
        held.close()
        executor.shutdown(cancel_futures=True)
        watched.close()


def _start_worker(watched: Connection, threads: int) -> None:
    """Share the cores fairly, and exit once the parent's end of `watched` closes."""

    def watch() -> None:
        watched.poll(None)
        os._exit(1)

    for name in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "EDGEASC_JOBS"):
        os.environ[name] = str(threads)
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to handle
    threading.Thread(target=watch, daemon=True).start()


@contextmanager
def _cluster(address: str) -> Iterator[_Pool]:
    require_extra("cluster", "--scheduler needs Dask")
    import distributed

    try:
        client = distributed.Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise EdgeascError(
            f"No Dask scheduler answers at {address} ({error}). Check the address."
        ) from None
    with client:
        try:
            client.wait_for_workers(1, timeout=6 * _CONNECT_SECONDS)
        except TimeoutError:
            raise EdgeascError(f"The cluster at {address} has no workers. Start some.") from None
        try:
            yield _Pool(
                # The item travels inside a closure, since Dask would look into a bare argument.
                lambda function, item: client.submit(lambda: _task(function, item), pure=False),
                sum(client.nthreads().values()),
            )
        except distributed.KilledWorker:
            raise EdgeascError(
                f"One task killed several workers at {address}, perhaps for lack of memory. "
                "Their logs say why."
            ) from None
        except distributed.client.FutureCancelledError:
            raise EdgeascError(f"The scheduler at {address} was lost. Run again.") from None


def _task(function: Callable[[T], R], item: T) -> R:
    if sys.version_info < (3, 12):
        _make_profiling_safe()
    return function(item)


@functools.cache
def _make_profiling_safe() -> None:
    """Keep Dask's profiler from deadlocking a worker.

    It calls `sys._current_frames`, which in Python 3.11 can collect garbage while it holds the lock
    that freeing a thread-local object needs. Every discarded TensorFlow graph has such an object.
    Dask reads `distributed.worker.profile.enabled` only as a worker starts, too early for a client.
    """
    original, turn = sys._current_frames, threading.Lock()

    def current_frames() -> dict[int, FrameType]:
        with turn:
            collecting = gc.isenabled()
            gc.disable()
            try:
                return original()
            finally:
                if collecting:
                    gc.enable()

    sys._current_frames = current_frames
