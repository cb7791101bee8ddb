"""The thread pool that splatview uses for work that is only quicker on threads."""

import os
import threading
from collections import deque
from collections.abc import Callable
from concurrent.futures import Executor, Future
from contextvars import copy_context
from functools import partial
from typing import Any, TypeVar

T = TypeVar("T")
MAX_IDLE_SECONDS = 2.0


class ThreadPool(Executor):
    """An executor that is safe to use from inside a library.

    It differs from ThreadPoolExecutor in these ways:

    - It takes work after the main thread has ended, while a program's own render thread goes on.
    - Its threads end when they are idle, and do not keep the process alive, not even during a stalled read.
    - It works in a forked child.
    - A job runs in a copy of the submitter's context, which holds np.errstate.
    - A `with` block that ends by an exception, such as Ctrl+C, cancels the jobs that have not started.

    Args:
        max_threads: The most jobs that run at once. It is lowered to the number of cores.
        finish_at_exit: Make the process wait for running jobs. Native code that tears itself down at exit,
            as a shader compiler does, needs this.
    """

    def __init__(self, max_threads: int | None = None, *, finish_at_exit: bool = False) -> None:
        cores = os.cpu_count() or 1
        self._max_threads = min(max_threads or cores, cores)
        self._daemon = not finish_at_exit
        self._reset()

    def _reset(self) -> None:
        self._process = os.getpid()
        self._changed = threading.Condition()
        self._jobs: deque[tuple[Future[Any], Callable[[], Any]]] = deque()
        self._threads = 0
        self._idle_threads = 0
        self._closed = False

    def submit(self, work: Callable[..., T], /, *args: Any, **kwargs: Any) -> Future[T]:
        """Start work(*args, **kwargs) on another thread, or on this one if no thread can be started."""
        if self._process != os.getpid():  # A forked child has none of its parent's threads.
            self._reset()
        future: Future[T] = Future()
        job = partial(copy_context().run, work, *args, **kwargs)
        with self._changed:
            # On a busy machine no thread may wake for a while, and cancelled jobs still hold their arguments.
            while self._jobs and self._jobs[0][0].cancelled():
                cancelled, _ = self._jobs.popleft()
                cancelled.set_running_or_notify_cancel()
            if len(self._jobs) >= self._idle_threads and self._threads < self._max_threads:
                self._start_thread()
            if self._threads:
                self._jobs.append((future, job))
                self._changed.notify()  # One is enough, and each thread that wakes must take the GIL.
                return future
        _run(future, job)
        return future

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        """End the threads as soon as they have no work."""
        with self._changed:
            self._closed = True
            while cancel_futures and self._jobs:
                future, _ = self._jobs.popleft()
                future.cancel()
            self._changed.notify_all()
            if wait:
                self._changed.wait_for(lambda: self._threads == 0)

    def __exit__(self, kind: object, error: object, traceback: object) -> None:
        self.shutdown(cancel_futures=error is not None)

    def _start_thread(self) -> None:
        try:
            threading.Thread(target=self._serve, name="splatview", daemon=self._daemon).start()
        except RuntimeError:  # The system has no thread to give, or Python is shutting down.
            return
        self._threads += 1

    def _serve(self) -> None:
        while self._run_next_job():
            pass

    def _run_next_job(self) -> bool:
        """Wait for a job and run it. Return False if none came, so that this thread is to end."""
        with self._changed:
            self._idle_threads += 1
            self._changed.wait_for(lambda: self._jobs or self._closed, MAX_IDLE_SECONDS)
            self._idle_threads -= 1
            if not self._jobs:
                self._threads -= 1
                self._changed.notify_all()
                return False
            future, job = self._jobs.popleft()
        _run(future, job)
        return True


def _run(future: Future[T], job: Callable[[], T]) -> None:
    if not future.set_running_or_notify_cancel():
        return
    try:
        future.set_result(job())
    except BaseException as error:
        future.set_exception(error)
