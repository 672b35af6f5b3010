"""The executors that long work runs on: this process, local processes, or a Dask cluster."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Executor, Future, ProcessPoolExecutor, wait
from contextlib import contextmanager
from itertools import islice
from typing import Any, TypeVar

from radiosurvey.acquisition.core.errors import InputError

Key = TypeVar("Key")
_IN_FLIGHT = 256
_MAX_DEFAULT_JOBS = 61  # Windows allows no more.


class _Inline(Executor):
    def submit(self, fn: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Future[Any]:
        future: Future[Any] = Future()
        try:
            future.set_result(fn(*args, **kwargs))
        except Exception as error:
            future.set_exception(error)
        return future


@contextmanager
def executor(jobs: int | None, scheduler: str | None = None) -> Iterator[Executor]:
    """Open a pool of `jobs` processes (None for all cores), or the Dask cluster at `scheduler`."""
    if jobs is not None and jobs < 1:
        raise InputError(f"jobs must be 1 or more, or None for all cores; not {jobs}.")
    if scheduler and jobs not in (None, 1):
        raise InputError("--jobs has no effect with --scheduler, which has its own workers.")
    jobs = jobs or min(os.cpu_count() or 1, _MAX_DEFAULT_JOBS)
    if scheduler:
        with _dask_client(scheduler) as client:
            yield client.get_executor(pure=False)
    elif jobs == 1:
        yield _Inline()
    else:
        pool = ProcessPoolExecutor(jobs, multiprocessing.get_context("spawn"), _start_worker)
        try:
            yield pool
        finally:
            pool.shutdown(cancel_futures=True)


def completed(
    pool: Executor, work: Callable[..., Any], tasks: Iterable[tuple[Key, tuple[Any, ...]]]
) -> Iterator[tuple[Key, Future[Any]]]:
    """Run `work` on each (key, arguments), and yield (key, future) as each finishes.

    Tasks are drawn only as fast as they are needed.
    """
    tasks, depth = iter(tasks), 1 if isinstance(pool, _Inline) else _IN_FLIGHT
    running: dict[Future[Any], Key] = {}
    while True:
        for key, arguments in islice(tasks, depth - len(running)):
            running[pool.submit(work, *arguments)] = key
        if not running:
            return
        for future in wait(running, return_when=FIRST_COMPLETED).done:
            yield running.pop(future), future


def _start_worker() -> None:
    """Leave Ctrl-C to the parent, and do not outlive it."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)

    def follow_parent() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    threading.Thread(target=follow_parent, daemon=True).start()


def _dask_client(address: str) -> Any:
    try:
        from distributed import Client
    except ImportError:
        raise InputError(
            "--scheduler needs Dask; in the clone, run: pip install '.[cluster]'"
        ) from None
    try:
        return Client(address, timeout=10, set_as_default=False)
    except (OSError, ValueError):
        raise InputError(f"No Dask scheduler answers at {address}.") from None
