"""Slow work on a thread, so that the viewer goes on answering."""

from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor

from .messages import Messages

Change = Callable[[], None]  # worked out on the thread, to be made on the viewer's


class Jobs:
    def __init__(self, messages: Messages) -> None:
        self._messages = messages
        self._thread = ThreadPoolExecutor(1, "splatview")
        self.pending: list[Future[list[Change]]] = []

    def start(self, job: Callable[[], list[Change]]) -> None:
        self.pending.append(self._thread.submit(job))

    def tend(self) -> None:
        """Make the changes of the jobs that are done, in order. A job's fault becomes a message."""
        while self.pending and self.pending[0].done():
            with self._messages.reporting_errors():
                for change in self.pending.pop(0).result():
                    change()

    def cancel(self) -> None:
        self._thread.shutdown(wait=False, cancel_futures=True)
