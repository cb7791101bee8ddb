"""Captures: making their frames, and sharing their views out among requests to the engine."""

import math
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import replace
from functools import partial
from itertools import groupby, islice
from operator import length_hint
from typing import Any

import numpy as np

from ..camera import Camera
from ..frame import Frame
from . import outputs, tensors
from .batches import Batch
from .capture_options import CaptureOptions, feature_shape
from .capture_queue import RequestMaker, draw_and_wait, finish_in_turn
from .engine import CaptureRequest, Engine, views_within
from .refusals import check_fits_in_memory
from .settings import Optics

MAX_PIXELS_PER_STREAMED_REQUEST = 2**21  # For capture_many, whose caller waits for the first frame.
MAX_PIXELS_IN_LAST_REQUEST = 2**21  # A larger one is cut in two; see _views_in_next_request.


def check_camera(engine: Engine, camera: Camera) -> None:
    if not isinstance(camera, Camera):
        raise TypeError(f"camera must be a Camera; got {type(camera).__name__}")
    engine.check_size(camera)


def capture_one(engine: Engine, camera: Camera, options: CaptureOptions) -> Frame:
    """Draw one view, and wait for its frame."""
    check_camera(engine, camera)
    options.check_against(camera)
    frame = _blank_frame(engine, options, camera)
    draw_and_wait(engine, CaptureRequest(camera, engine.rows_for(camera), options, [frame]))
    return frame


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

    def request_for(together: list[Camera]) -> tuple[Engine, CaptureRequest]:
        engine = open_engine()
        frames = [_blank_frame(engine, options, camera) for camera in together]
        views = np.array([camera.view for camera in together])
        Ks = np.array([camera.K for camera in together])
        return engine, CaptureRequest(together[-1], engine.table.rows_for_views(views, Ks), options, frames)

    def request_makers() -> Iterator[RequestMaker]:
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
                yield partial(request_for, together)

    return finish_in_turn(request_makers())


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

    def request_for(first: int, end: int) -> tuple[Engine, CaptureRequest]:
        part = views_within(stacked, camera, first, end)
        return engine, CaptureRequest(camera, batch.rows(engine.table, first, end), options, [part], first)

    def request_makers() -> Iterator[RequestMaker]:
        first = 0
        while first < count:
            # The limit falls when the device runs short of memory, so it is asked for each time.
            end = first + _views_in_next_request(camera, count - first, engine.max_views(camera, options))
            yield partial(request_for, first, end)
            first = end

    for _ in finish_in_turn(request_makers()):
        pass
    return frame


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
