"""Captures: sharing their views out among requests to the engine, and keeping a few of those in flight."""

import math
from collections import deque
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import replace
from itertools import groupby, islice
from operator import length_hint
from typing import Any

import numpy as np

from ..camera import Camera
from ..errors import NoRoomError
from ..frame import Frame
from . import outputs, tensors
from .batches import Batch
from .capture_options import CaptureOptions, feature_shape
from .engine import CaptureRequest, Engine, PendingCapture, views_within
from .refusals import check_fits_in_memory
from .settings import Optics

MAX_PIXELS_PER_STREAMED_REQUEST = 2**21  # For capture_many, whose caller waits for the first frame.
MAX_PIXELS_IN_LAST_REQUEST = 2**21  # A larger one is cut in two; see _views_in_next_request.
MAX_DRAWING = 3  # Requests that have started, and have not been waited for.
MAX_COPYING = 4  # Requests that are on their way into arrays.


def check_camera(engine: Engine, camera: Camera) -> None:
    if not isinstance(camera, Camera):
        raise TypeError(f"camera must be a Camera; got {type(camera).__name__}")
    engine.check_size(camera)


def capture_one(engine: Engine, camera: Camera, options: CaptureOptions) -> Frame:
    """Draw one view, and wait for its frame."""
    check_camera(engine, camera)
    options.check_against(camera)
    frame = _blank_frame(engine, options, camera)
    pending = engine.start_capture(CaptureRequest(camera, engine.rows_for(camera), options, [frame]))
    pending.start_copy(caller_is_idle=True)
    return pending.finish()[0]


def capture_many(
    open_engine: Callable[[], Engine], cameras: Iterable[Camera], options: CaptureOptions
) -> Iterator[Frame]:
    """Yield a frame for each camera. open_engine raises once the renderer is closed.

    Consecutive cameras of a collection share a request if they differ only in pose and intrinsics. Those of
    an iterator never do, because it may move the instances between one camera and the next.
    """
    makes_batches = isinstance(cameras, Collection) and open_engine().batches_match_single_views(options)

    def optics_of(camera: Any) -> Optics | None:
        return Optics.of(camera) if isinstance(camera, Camera) else None

    def start_captures() -> Iterator[PendingCapture]:
        remaining = length_hint(cameras)
        groups = (alike for _, alike in groupby(cameras, optics_of)) if makes_batches else [iter(cameras)]
        for alike in groups:
            for camera in alike:
                engine, together = open_engine(), [camera]
                check_camera(engine, camera)
                options.check_against(camera)
                limit = MAX_PIXELS_PER_STREAMED_REQUEST // (camera.width * camera.height)
                if makes_batches and limit > 1 and options.features is None:
                    limit = min(limit, engine.max_views(camera, options))
                    # This takes from the iterator of the loop, which then goes on after these cameras.
                    together += islice(alike, _views_in_next_request(camera, max(remaining, 1), limit) - 1)
                remaining -= len(together)
                frames = [_blank_frame(engine, options, camera) for _ in together]
                views = np.array([each.view for each in together])
                Ks = np.array([each.K for each in together])
                rows = engine.table.rows_for_views(views, Ks)
                yield from _start_in_parts(engine, CaptureRequest(together[-1], rows, options, frames))

    return _finish_in_turn(start_captures())


def capture_batch(
    engine: Engine, batch: Batch, options: CaptureOptions, out: Frame | None, torch_device: Any = None
) -> Frame:
    """Draw all views of a batch into one frame with leading batch axes, which is `out` if that is given."""
    camera, count = batch.camera, math.prod(batch.shape)
    device = None if torch_device is None else tensors.checked_device(torch_device)
    frame = _blank_frame(engine, options, camera, batch.shape, device)
    if out is not None:
        frame = _checked_out(out, frame)
    if device is not None and (options.features is not None or not engine.fills_tensors):
        return tensors.fill_tensors(frame, capture_batch(engine, batch, options, None))

    # In these arrays the views lie one below the other, as they do in a request.
    arrays: dict[str, Any] = {
        name: array.reshape(count * camera.height, *array.shape[len(batch.shape) + 1 :])
        for name, array in frame.arrays().items()
    }
    stacked = Frame(**arrays)

    def start_captures() -> Iterator[PendingCapture]:
        first, limit = 0, engine.max_views(camera, options)
        while first < count:
            end = first + _views_in_next_request(camera, count - first, limit)
            part = views_within(stacked, camera, first, end)
            rows = batch.rows(engine.table, first, end)
            yield from _start_in_parts(engine, CaptureRequest(camera, rows, options, [part], first))
            first = end

    if count:
        for _ in _finish_in_turn(start_captures()):
            pass
    return frame


def _start_in_parts(engine: Engine, request: CaptureRequest) -> Iterator[PendingCapture]:
    """Start a request or, if the device has no room for that many views at once, each of its halves."""
    try:
        started = engine.start_capture(request)
    except NoRoomError:
        if request.views == 1:
            raise
    else:
        yield started
        return
    # The halves start only here, because the error's traceback held on to the memory.
    middle = request.views // 2
    yield from _start_in_parts(engine, request.part(0, middle))
    yield from _start_in_parts(engine, request.part(middle, request.views))


def _views_in_next_request(camera: Camera, remaining: int, limit: int) -> int:
    """Return how many of the remaining views to draw together.

    The GPU is idle while the last request is copied out. So a large last request is cut, and its final
    quarter is drawn while the rest is copied. For a smaller one, a second frame costs more than that saves.
    """
    if remaining > limit:
        return limit
    if remaining * camera.width * camera.height > MAX_PIXELS_IN_LAST_REQUEST:
        return remaining - remaining // 4
    return remaining


def _blank_frame(
    engine: Engine,
    options: CaptureOptions,
    camera: Camera,
    batch_shape: tuple[int, ...] = (),
    torch_device: Any = None,
) -> Frame:
    """Return a frame with an uninitialised array or tensor for each output."""

    def empty(field: str, shape: tuple[int, ...], dtype: np.dtype[Any]) -> Any:
        if torch_device is None:
            return engine.arrays.empty(field, shape, dtype)
        return tensors.empty_tensor(shape, dtype, torch_device)

    shape = (*batch_shape, camera.height, camera.width)
    fields: dict[str, Any] = {}
    if options.features is not None:
        features = shape + feature_shape(engine.table, options.features)
        check_fits_in_memory(
            f"The features {options.features!r} of shape {features}", 4 * math.prod(features)
        )
        fields["features"] = empty("features", features, np.dtype(np.float32))
    for output in options.outputs:
        fields[output.field] = empty(output.field, shape + output.channels, output.dtype)
    if outputs.MEDIAN in options.outputs:
        fields["depth_kind"] = "median"
    return Frame(**fields, transparent=options.background is None)


def _can_be_filled(array: Any) -> bool:
    if isinstance(array, np.ndarray):
        return array.flags.c_contiguous and array.flags.writeable
    return array.is_contiguous()


def _checked_out(out: Frame, blank: Frame) -> Frame:
    """Return `out` with the settings of `blank`, or raise a ValueError if its arrays differ in layout."""

    def layout_of(frame: Frame) -> dict[str, Any]:
        return {name: (array.shape, array.dtype, array.device) for name, array in frame.arrays().items()}

    if not isinstance(out, Frame) or layout_of(out) != layout_of(blank):
        raise ValueError(f"out must be like the result, {blank!r}; got {out!r:.200}")
    if not all(map(_can_be_filled, out.arrays().values())):
        raise ValueError("out must have arrays that are contiguous and writable")
    if (out.transparent, out.depth_kind) == (blank.transparent, blank.depth_kind):
        return out
    return replace(out, transparent=blank.transparent, depth_kind=blank.depth_kind)


def _finish_in_turn(captures: Iterator[PendingCapture]) -> Iterator[Frame]:
    """Yield the captures' frames in order, while later ones are drawn and copied."""
    drawing: deque[PendingCapture] = deque()
    copying: deque[PendingCapture] = deque()
    failure: Exception | None = None  # It is raised once the frames before it are out.
    while True:
        started = None
        if failure is None:
            try:
                started = next(captures, None)
            except Exception as error:
                failure = error
        if started is not None:
            drawing.append(started)
        if drawing and (started is None or len(drawing) >= MAX_DRAWING or drawing[0].is_drawn):
            drawing[0].start_copy(caller_is_idle=started is None)
            copying.append(drawing.popleft())
        is_all_drawn = started is None and not drawing
        if copying and (is_all_drawn or len(copying) >= MAX_COPYING or copying[0].is_copied):
            yield from copying.popleft().finish()
        elif is_all_drawn:
            break
    if failure is not None:
        raise failure
