"""Running a compiled stage on all the cores that the process may use.

A stage's work is cut into numbered tasks, and each thread takes the next one from a shared counter. No task
depends on which thread runs it, or on when, so the results do not depend on the number of threads.
"""

import os
import time
from collections.abc import Callable
from concurrent.futures import Future, wait
from typing import Any

import numpy as np
from numba import types

from ...common.threads import ThreadPool
from .compiling import first_call, inlined, intrinsic

# The places in a queue, which is an array of two numbers.
NEXT, END = range(2)
# The calling thread comes back to Python now and then, since only there can Ctrl+C reach it. It takes one
# task at first, and twice as many each time that was quick.
QUICK_SECONDS = 0.002
MAX_CALLER_TURNS = 16
ALL_TURNS = 2**62

_helpers = ThreadPool()


def thread_count() -> int:
    """Return SPLATVIEW_THREADS if that is set, or else the number of cores that this process may run on."""
    given = os.environ.get("SPLATVIEW_THREADS", "").strip()
    if given:
        if not (given.isdecimal() and int(given) > 0):
            raise ValueError(f"SPLATVIEW_THREADS must be a whole number, 1 or more; got {given!r}")
        return int(given)
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@intrinsic
def _take_number(typing: Any, queue: Any) -> Any:
    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        counter = context.make_array(queue)(context, builder, values[0]).data
        return builder.atomic_rmw("add", counter, context.get_constant(types.int64, 1), "monotonic")

    return types.int64(queue), lower


@inlined
def next_task(queue: Any) -> int:
    """Return the number of a task that no other thread has taken, or -1 if there is none left."""
    task = _take_number(queue)
    return task if task < queue[END] else -1


def run(stage: Callable[..., None], tasks: int, *arguments: Any) -> None:
    """Call `stage(queue, turns, *arguments)` on several threads, until they have done all tasks.

    The stage is to call `next_task(queue)` at most `turns` times, and to do each task that it gets.
    """
    queue = np.array([0, tasks], np.int64)
    helping: list[Future[None]] = []
    helper_count = min(thread_count(), tasks) - 1 if tasks > 1 else 0
    try:
        if tasks and not stage.overloads:  # type: ignore[attr-defined]
            first_call(stage, queue, 0, *arguments)  # It compiles on this thread, where Ctrl+C can stop it.
        for _ in range(helper_count):
            helping.append(_helpers.submit(stage, queue, ALL_TURNS, *arguments))
        turns = 1
        while queue[NEXT] < tasks:
            start = time.perf_counter()
            stage(queue, turns, *arguments)
            turns = min(2 * turns, MAX_CALLER_TURNS) if time.perf_counter() - start < QUICK_SECONDS else 1
    finally:
        # After an error, the helpers must stop using memory that is about to be freed or used again.
        if queue[NEXT] < tasks:
            queue[END] = 0
        started = [each for each in helping if not each.cancel()]
        if started:
            _wait_despite_interrupts(started)
    for each in started:
        each.result()


def _wait_despite_interrupts(jobs: list[Future[None]]) -> None:
    try:
        wait(jobs)
    except BaseException:
        _wait_despite_interrupts(jobs)  # Each has at most one task left.
        raise
