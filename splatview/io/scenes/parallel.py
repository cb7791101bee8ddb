"""Decoding blocks on several threads, which NumPy allows while it copies and computes."""

import os
from collections import deque
from collections.abc import Callable, Iterable
from threading import Event, Lock
from typing import TypeVar

from ...common.threads import ThreadPool

Job = TypeVar("Job")
EXTRA_THREADS = min(os.cpu_count() or 1, 3) - 1  # More would only queue for the file.


def share_out(jobs: Iterable[Job], work: Callable[[Job], None], report: Callable[[int], None]) -> None:
    """Call `work` for each job, on this thread and a few others. An error on any thread stops them all.

    Each thread takes its own jobs from the iterable, so a block is decoded in the processor cache that it
    was read into. Only the calling thread calls `report`, with each job's number, counted from 1.
    """
    queue, lock, stop = enumerate(jobs, 1), Lock(), Event()
    unreported: deque[int] = deque()

    def report_taken_jobs() -> None:
        while unreported:
            report(unreported.popleft())

    def take_jobs(after_each: Callable[[], None]) -> None:
        try:
            while not stop.is_set():
                with lock:
                    taken = next(queue, None)
                    if taken is None:
                        return
                    number, job = taken
                    unreported.append(number)
                work(job)
                after_each()
        finally:
            stop.set()

    with ThreadPool() as pool:
        others = [pool.submit(take_jobs, lambda: None) for _ in range(EXTRA_THREADS)]
        take_jobs(report_taken_jobs)
        for other in others:
            other.result()
    report_taken_jobs()
