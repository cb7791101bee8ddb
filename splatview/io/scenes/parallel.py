"""Decoding blocks on several threads, which NumPy allows while it copies and computes."""

import os
from collections import deque
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from threading import Event, Lock
from typing import TypeVar

Job = TypeVar("Job")
HELPERS = min(os.cpu_count() or 1, 3) - 1  # more would only queue for the file


def share_out(jobs: Iterable[Job], work: Callable[[Job], None], report: Callable[[int], None]) -> None:
    """Do all the jobs. This thread does its share, and alone calls report with each job's number.

    Each thread takes its own jobs, so that a block is decoded in the cache that it was read into.
    """
    queue, lock, over = enumerate(jobs, 1), Lock(), Event()
    taken: deque[int] = deque()

    def catch_up() -> None:
        while taken:
            report(taken.popleft())

    def labour(after_each: Callable[[], None]) -> None:
        try:
            while not over.is_set():
                with lock:
                    if (found := next(queue, None)) is None:
                        return
                    taken.append(found[0])
                work(found[1])
                after_each()
        finally:
            over.set()

    with ThreadPoolExecutor() as pool:
        # The context holds np.errstate.
        helpers = [pool.submit(copy_context().run, labour, lambda: None) for _ in range(HELPERS)]
        labour(catch_up)
        for helper in helpers:
            helper.result()
    catch_up()
