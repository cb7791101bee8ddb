"""Stopping on a signal: soon, and with no file left half written."""

import os
import signal
import sys
import threading
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager
from types import FrameType
from typing import Any, TypeVar

T = TypeVar("T")
Handler = Callable[[int, FrameType | None], None]

# These come from Ctrl+C, a job scheduler and a dropped SSH connection. Windows has no SIGHUP.
STOP_SIGNALS = [number for number in signal.Signals if number.name in ("SIGINT", "SIGTERM", "SIGHUP")]
INTERRUPTED = 130  # the exit status, as shells report SIGINT
MAX_ITEM_SECONDS = 2.0  # how long a stop waits for the current item
MAX_CLEANUP_SECONDS = 10.0


@contextmanager
def interrupting_on_signals(*, may_end_process: bool) -> Iterator[None]:
    """Turn each stop signal into a KeyboardInterrupt, so that the command unwinds and cleans up.

    Args:
        may_end_process: End the process outright if it still runs MAX_CLEANUP_SECONDS after the signal.
            Cleaning up waits for threads, and one of those may be stuck in a read that never returns.
    """

    def interrupt(number: int, _: FrameType | None) -> None:
        if may_end_process:
            _start_timer(MAX_CLEANUP_SECONDS, _end_process)
        # Schedulers repeat their signal, which must not cut the cleaning up short.
        if number == signal.SIGINT or not isinstance(sys.exception(), KeyboardInterrupt):
            raise KeyboardInterrupt

    with _handling_signals(interrupt):
        yield


@contextmanager
def stopping_between(items: Iterable[T]) -> Iterator[Iterator[T]]:
    """Iterate over the items so that a signal takes effect between one and the next.

    An interrupt that is raised wherever it happens to arrive can be lost inside a callback from the driver.
    That risk is taken only when an item is overdue, as when a read from a network drive has stalled.
    """

    def checked() -> Generator[T, None, None]:
        for item in items:
            stop_if_asked()
            yield item

    with postponing_signals(MAX_ITEM_SECONDS) as stop_if_asked, closing(checked()) as iterator:
        yield iterator


@contextmanager
def postponing_signals(max_seconds: float) -> Iterator[Callable[[], None]]:
    """Hold stop signals back for at most `max_seconds`. Yield a function that lets a held one take effect."""
    usual_handlers: dict[int, Any] = {number: signal.getsignal(number) for number in STOP_SIGNALS}
    held: list[int] = []
    timers: list[threading.Timer] = []
    overdue = threading.Event()

    def stop_if_asked() -> None:
        if held:
            timers[0].cancel()
            overdue.set()
            usual_handlers[held[0]](held[0], None)

    def send_again() -> None:
        overdue.set()
        _signal_main_thread(held[0])

    def hold(number: int, frame: FrameType | None) -> None:
        if overdue.is_set():
            usual_handlers[number](number, frame)
        elif not held:
            held.append(number)
            timers.append(_start_timer(max_seconds, send_again))

    with _handling_signals(hold):
        try:
            yield stop_if_asked
        finally:
            for timer in timers:
                timer.cancel()


@contextmanager
def _handling_signals(handler: Handler) -> Iterator[None]:
    """Handle those of STOP_SIGNALS that are not ignored, as SIGHUP is under nohup."""
    with ExitStack() as stack:
        if threading.current_thread() is threading.main_thread():
            for number in STOP_SIGNALS:
                if signal.getsignal(number) not in (signal.SIG_IGN, None):
                    previous = signal.signal(number, handler)
                    stack.callback(signal.signal, number, previous)
        yield


def _start_timer(seconds: float, action: Callable[[], None]) -> threading.Timer:
    timer = threading.Timer(seconds, action)
    timer.daemon = True
    timer.start()
    return timer


def _signal_main_thread(number: int) -> None:
    """A blocking call returns early only if the signal goes to its own thread."""
    if sys.platform == "win32":
        signal.raise_signal(number)
    else:
        signal.pthread_kill(threading.main_thread().ident or 0, number)


def _end_process() -> None:
    try:
        os.write(2, b"\nsplatview: interrupted, without waiting for work that has stalled\n")
    finally:
        os._exit(INTERRUPTED)
