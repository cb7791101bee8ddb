"""Stopping on a signal, so that no file is left half written."""

import signal
import sys
import threading
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager
from typing import TypeVar

T = TypeVar("T")

# Ctrl-C, a job scheduler, and a dropped SSH connection, which Windows has no signal for.
STOP_SIGNALS = [number for number in signal.Signals if number.name in ("SIGINT", "SIGTERM", "SIGHUP")]


@contextmanager
def on_stop_signals(handler: Callable[..., None]) -> Iterator[None]:
    """Handle those of STOP_SIGNALS that are not ignored, as SIGHUP is under nohup."""
    with ExitStack() as stack:
        for number in STOP_SIGNALS if threading.current_thread() is threading.main_thread() else ():
            if signal.getsignal(number) not in (signal.SIG_IGN, None):
                stack.callback(signal.signal, number, signal.signal(number, handler))
        yield


def interrupt(number: int, _: object) -> None:
    """Unwind as Ctrl-C does. Schedulers repeat their signal, which must not cut the cleaning up short."""
    if number == signal.SIGINT or not isinstance(sys.exception(), KeyboardInterrupt):
        raise KeyboardInterrupt


@contextmanager
def stopping_between(items: Iterable[T]) -> Iterator[Iterator[T]]:
    """The items, which a signal stops between one and the next.

    Raised wherever it happened to arrive, an interrupt could be lost inside a callback from the driver.
    """
    stop = threading.Event()

    def checked() -> Generator[T, None, None]:
        for item in items:
            if stop.is_set():
                raise KeyboardInterrupt
            yield item

    with on_stop_signals(lambda *_: stop.set()), closing(checked()) as iterator:
        yield iterator
