"""Decoding blocks on several threads, which NumPy allows while it copies and computes."""

import os
from collections import deque
from collections.abc import Callable, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from contextvars import copy_context
from typing import Any

WORKERS = min(os.cpu_count() or 1, 4)  # more would only wait for the thread that reads


def for_each(work: Callable[..., None], jobs: Iterable[tuple[Any, ...]]) -> None:
    """Call work(*job) for each job, taking jobs only a little ahead so that few are in memory."""
    pending: deque[Future[None]] = deque()
    with ThreadPoolExecutor(WORKERS) as pool:
        for job in jobs:
            pending.append(pool.submit(copy_context().run, work, *job))  # the context holds np.errstate
            if len(pending) > WORKERS:
                pending.popleft().result()
        for future in pending:
            future.result()
