"""Copying images from mapped memory into NumPy arrays, on several threads where that is quicker."""

import os
from collections import deque
from collections.abc import Iterable
from typing import Any, NamedTuple

from numpy.typing import NDArray

from ..common.threads import ThreadPool
from ..gpu.shaders import ceil_div

MAX_COPY_THREADS = min(os.cpu_count() or 1, 8)
COPY_THREADS = ThreadPool(MAX_COPY_THREADS)  # It starts no thread before its first job.
MIN_BYTES_PER_THREAD = 2**21  # Less is copied in the time that a thread takes to wake.
BYTES_PER_PIECE = 2**21


class Copy(NamedTuple):
    """Some rows of an array or a tensor, and the mapped memory that they come from."""

    target: Any
    source: NDArray[Any]


class ArrayCopies:
    """Starts some copies into arrays. They are cut into pieces, and each thread takes the next that is left.

    Args:
        copies: The rows to copy.
        mapping: Whatever must stay alive until they are done.
        caller_is_idle: Whether the calling thread should take part. It copies a small amount anyway.
    """

    __slots__ = ("_helpers", "_mapping", "_pieces")

    def __init__(self, copies: list[Copy], mapping: object, caller_is_idle: bool) -> None:
        self._mapping = mapping
        self._pieces = deque(piece for copy in copies for piece in _pieces_of(copy))
        size = sum(copy.target.nbytes for copy in copies)
        threads = max(1, min(MAX_COPY_THREADS, size // MIN_BYTES_PER_THREAD))
        caller_takes_part = caller_is_idle or threads == 1
        helper_count = threads - 1 if caller_takes_part else threads
        self._helpers = [COPY_THREADS.submit(self._copy_remaining) for _ in range(helper_count)]
        if caller_takes_part:
            self._copy_remaining()

    def _copy_remaining(self) -> None:
        while True:
            try:
                target, source = self._pieces.popleft()
            except IndexError:
                return
            if source.shape[2:] == (3,):
                # NumPy copies three of every four floats several times faster a channel at a time.
                for channel in range(3):
                    target[..., channel] = source[..., channel]
            else:
                target[...] = source

    def done(self) -> bool:
        return all(helper.done() for helper in self._helpers)

    def result(self) -> None:
        """Help with the pieces that are left, and wait until all are copied."""
        self._copy_remaining()
        for helper in self._helpers:
            if not helper.cancel():  # A helper that has not started has nothing left to do.
                helper.result()


def _pieces_of(copy: Copy) -> Iterable[Copy]:
    target, source = copy
    if target.nbytes <= BYTES_PER_PIECE:
        return [copy]
    rows = ceil_div(len(target), ceil_div(target.nbytes, BYTES_PER_PIECE))
    return [Copy(target[top : top + rows], source[top : top + rows]) for top in range(0, len(target), rows)]
