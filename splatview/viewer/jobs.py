"""Slow work on a thread, so that the viewer goes on answering."""

from collections.abc import Callable
from concurrent.futures import Future

from ..common.threads import ThreadPool
from .messages import Messages

Callback = Callable[[], object]


class Jobs:
    """Runs jobs one after another on a thread.

    A job must not touch the renderer. It returns callbacks instead, which `tick` runs on the viewer's thread.
    """

    def __init__(self, messages: Messages, *, finish_at_exit: bool = False) -> None:
        self._messages = messages
        self._thread = ThreadPool(1, finish_at_exit=finish_at_exit)
        self.pending: list[Future[list[Callback]]] = []

    def start(self, job: Callable[[], list[Callback]]) -> None:
        self.pending.append(self._thread.submit(job))

    def tick(self) -> None:
        """Run the callbacks of the jobs that are done, in order. A job's error becomes a message."""
        while self.pending and self.pending[0].done():
            with self._messages.reporting_errors():
                for callback in self.pending.pop(0).result():
                    callback()

    def cancel(self) -> None:
        """Drop the jobs that have not started."""
        self._thread.shutdown(wait=False, cancel_futures=True)
