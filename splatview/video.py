"""Frames to a video file that ordinary players open, through PyAV."""

import os
from collections.abc import Callable, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from fractions import Fraction
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

from .common.files import whole_file
from .errors import SplatviewError
from .frame import Frame

# Otherwise, with AVX-512, x264's choices follow uninitialised memory, and the same frames give other bytes.
H264 = ("libx264", {"crf": "18", "x264-params": "cpu-independent=1"})
VP9 = ("libvpx-vp9", {"crf": "24", "b": "0", "cpu-used": "4", "row-mt": "1"})
FORMATS = {".mp4": ("mp4", H264), ".mov": ("mov", H264), ".mkv": ("matroska", H264), ".webm": ("webm", VP9)}
BT709, LIMITED_RANGE = 1, 1  # FFmpeg's numbers for what players assume of HD video


def require_pyav() -> None:
    if find_spec("av") is None:
        raise SplatviewError("writing a video needs PyAV, the `video` extra: pip install av")


def write_video(
    frames: Iterable[Frame],
    path: str | os.PathLike[str],
    fps: float | Fraction = 30,
    on_written: Callable[[], object] = lambda: None,
) -> None:
    """Encode frames of one size, whole or not at all. An odd side gains a pixel, as 4:2:0 colour needs."""
    require_pyav()
    import av

    suffix = Path(path).suffix.lower()
    if suffix not in FORMATS:
        raise ValueError(f"a video's name must end in one of {', '.join(FORMATS)}; got {os.fspath(path)!r}")
    layout, (codec, settings) = FORMATS[suffix]
    streaming = {"movflags": "faststart"} if layout in ("mp4", "mov") else {}
    with whole_file(path) as file:
        try:
            # By name, because moving the index to the front opens the file a second time.
            with av.open(file.name, "w", format=layout, options=streaming) as container:
                stream = container.add_stream(codec, Fraction(fps).limit_denominator(1001), dict(settings))
                _encode_all(stream, frames, on_written)
        except av.FFmpegError as error:
            raise SplatviewError(f"{os.fspath(path)}: cannot write the video: {error.strerror}") from error


def _encode_all(stream: Any, frames: Iterable[Frame], on_written: Callable[[], object]) -> None:
    encoding: Future[None] | None = None
    with ThreadPoolExecutor(1) as encoder:
        for index, frame in enumerate(frames):
            if encoding is not None:
                encoding.result()
            encoding = encoder.submit(_encode, stream, index, frame)
            on_written()
    if encoding is None:
        raise ValueError("a video needs at least one frame")
    encoding.result()
    stream.container.mux(stream.encode())


def _encode(stream: Any, index: int, frame: Frame) -> None:
    import av

    height, width, _ = frame.rgba.shape
    pixels = frame.rgba if frame.rgba.dtype == np.uint8 else np.asarray(frame.to_image().convert("RGBA"))
    even = np.pad(pixels, ((0, height % 2), (0, width % 2), (0, 0)), mode="edge")
    picture = av.VideoFrame.from_ndarray(even, format="rgba")
    if index == 0:
        stream.width, stream.height, stream.pix_fmt = picture.width, picture.height, "yuv420p"
        context = stream.codec_context
        context.colorspace = context.color_primaries = context.color_trc = BT709
        context.color_range = LIMITED_RANGE
    elif (picture.width, picture.height) != (stream.width, stream.height):
        raise ValueError(f"a video's frames must have one size, but frame {index} is {width}x{height}")
    picture = picture.reformat(format="yuv420p", dst_colorspace="ITU709", dst_color_range="MPEG")
    picture.pts = index
    stream.container.mux(stream.encode(picture))
