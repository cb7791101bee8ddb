"""Keeping a few requests to the engine in flight, or drawing them in parts where memory is short."""

from collections import deque
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import NamedTuple

from ..errors import NoRoomError
from ..frame import Frame
from ..gpu.shaders import ceil_div
from .engine import CaptureRequest, Engine, FinishedCapture, PendingCapture

MAX_DRAWING = 3  # Requests that have started, and have not been waited for.
MAX_COPYING = 4  # Requests that are on their way into arrays.

# It makes a request from the instances as they are now. The queue keeps this and not the request, because a
# program may add or remove instances between two frames, and a request may have to be drawn again after that.
RequestMaker = Callable[[], tuple[Engine, CaptureRequest]]


def finish_in_turn(makers: Iterator[RequestMaker]) -> Iterator[Frame]:
    """Yield the requests' frames in order, while later ones are drawn and copied."""
    queue = _CaptureQueue()
    drawing, copying = queue.drawing, queue.copying
    failure: Exception | None = None  # It is raised once the frames before it are out.
    while True:
        try:
            make_request = next(makers, None) if failure is None else None
            if make_request is not None:
                queue.start(make_request)
            is_idle = make_request is None
            if drawing and (is_idle or len(drawing) >= MAX_DRAWING or drawing[0].capture.is_drawn):
                queue.start_next_copy(caller_is_idle=is_idle)
        except Exception as error:
            failure, is_idle = error, True
        is_all_drawn = is_idle and not drawing
        if copying and (is_all_drawn or len(copying) >= MAX_COPYING or copying[0].is_copied):
            yield from copying.popleft().finish()
        elif is_all_drawn:
            break
    if failure is not None:
        raise failure


class _Drawing(NamedTuple):
    capture: PendingCapture
    views: int
    make_request: RequestMaker


class _CaptureQueue:
    """The captures in flight, oldest first. Each holds on to the device's memory until it is dropped."""

    def __init__(self) -> None:
        self.drawing: deque[_Drawing] = deque()
        self.copying: deque[PendingCapture] = deque()

    def start(self, make_request: RequestMaker) -> None:
        """Start to draw a request. If the device has no room for it, finish the earlier ones and then it."""
        engine, request = make_request()
        try:
            self.drawing.append(_Drawing(engine.start_capture(request), request.views, make_request))
            return
        except NoRoomError:
            pass  # The rest is outside this clause, because the error's traceback holds on to memory too.
        while self.drawing:
            self.start_next_copy(caller_is_idle=True)
        self._finish_copies()
        self.copying.append(_draw_in_parts(engine, request))

    def start_next_copy(self, caller_is_idle: bool) -> None:
        """Wait for the oldest capture that is being drawn. If it has outgrown the memory, draw all again.

        After an error nothing is left in `drawing`, since no frame may follow a missing one.
        """
        try:
            self.drawing[0].capture.start_copy(caller_is_idle)
            self.copying.append(self.drawing.popleft().capture)
            return
        except Exception as error:
            # A single view may be from a generator of cameras, which has moved the instances since.
            may_draw_again = isinstance(error, NoRoomError) and self.drawing[0].views > 1
            makers = [each.make_request for each in self.drawing]
            self.drawing.clear()
            if not may_draw_again:
                raise
        self._finish_copies()
        for make_request in makers:
            self.copying.append(_draw_in_parts(*make_request()))

    def _finish_copies(self) -> None:
        for index in range(len(self.copying)):
            self.copying[index] = FinishedCapture(self.copying[index].finish())


def _draw_in_parts(engine: Engine, request: CaptureRequest) -> FinishedCapture:
    """Draw a request that did not fit, one part at a time. The parts are halved until they fit."""
    first, part_views = 0, request.views
    while first < request.views:
        part_views = ceil_div(part_views, 2)
        engine.make_room(max_views=part_views if request.views > 1 else None)
        try:
            while first < request.views:
                end = min(first + part_views, request.views)
                _draw_once(engine, request.part(first, end))
                first = end
        except NoRoomError:
            if part_views == 1:
                raise
    return FinishedCapture(request.frames)


def _draw_once(engine: Engine, request: CaptureRequest) -> None:
    capture = engine.start_capture(request)
    capture.start_copy(caller_is_idle=True)
    capture.finish()


def draw_and_wait(engine: Engine, request: CaptureRequest) -> None:
    """Fill a request's frames, with no other request in flight. If memory is short, free it and try again."""
    with suppress(NoRoomError):
        _draw_once(engine, request)
        return
    _draw_in_parts(engine, request)
