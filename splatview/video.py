"""Writing frames as a video that ordinary players open. This needs PyAV, the `video` extra."""

import os
from collections.abc import Callable, Iterable
from concurrent.futures import Future
from fractions import Fraction
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import numpy as np

from .camera import Camera
from .common.files import whole_file
from .common.spherical import SphereCrop, mark_mp4_as_spherical
from .common.threads import ThreadPool
from .errors import SplatviewError
from .frame import Frame

__all__ = ["write_video"]


class VideoFormat(NamedTuple):
    """FFmpeg's names for a container and a codec, and the codec's options."""

    container: str
    codec: str
    options: dict[str, str]


# Without cpu-independent, x264's choices follow uninitialised memory on CPUs with AVX-512.
H264_OPTIONS = {"crf": "18", "x264-params": "cpu-independent=1"}
VP9_OPTIONS = {"crf": "24", "b": "0", "cpu-used": "4", "row-mt": "1"}
FORMATS = {
    ".mp4": VideoFormat("mp4", "libx264", H264_OPTIONS),
    ".mov": VideoFormat("mov", "libx264", H264_OPTIONS),
    ".mkv": VideoFormat("matroska", "libx264", H264_OPTIONS),
    ".webm": VideoFormat("webm", "libvpx-vp9", VP9_OPTIONS),
}
# These are FFmpeg's numbers for the colours that players assume of HD video.
BT709 = 1
LIMITED_RANGE = 1
MAX_FPS_DENOMINATOR = 1001  # as in 30000/1001


def require_pyav() -> None:
    """Say what to install if PyAV is missing."""
    if find_spec("av") is None:
        raise SplatviewError("writing a video needs PyAV, the `video` extra: pip install av")


def write_video(
    frames: Iterable[Frame],
    path: str | os.PathLike[str],
    fps: float | Fraction = 30,
    on_written: Callable[[], object] = lambda: None,
    *,
    camera: Camera | None = None,
) -> None:
    """Encode frames as a video file, whole or not at all. Each is encoded while the next is drawn.

    The video is 8-bit 4:2:0 in BT.709. That needs even sides, so an odd side gains one repeated pixel.

    Args:
        frames: Frames of one size, drawn over a background, as from `Renderer.capture_many`.
        path: The file to write: `.mp4`, `.mov` or `.mkv` for H.264, or `.webm` for VP9.
        fps: Frames a second.
        on_written: Called once for each frame, to show progress.
        camera: One of the cameras that took the frames. If it is equirectangular, the file gets the
            metadata by which players know a 360° video.

    Raises:
        ValueError: The extension is none of those, `fps` is not positive, there are no frames, their sizes
            differ, or one is transparent.
        SplatviewError: PyAV is not installed, or the video cannot be written.
    """
    require_pyav()
    import av

    format = FORMATS.get(Path(path).suffix.lower())
    if format is None:
        raise ValueError(f"a video's name must end in one of {', '.join(FORMATS)}; got {os.fspath(path)!r}")
    if not 0 < fps < float("inf"):
        raise ValueError(f"fps must be a positive number; got {fps!r}")
    rate = Fraction(str(fps)).limit_denominator(MAX_FPS_DENOMINATOR)
    crop = SphereCrop.of(camera)

    def encode(name: str, container: str, options: dict[str, str]) -> None:
        with av.open(name, "w", format=container, options=options) as output:
            _encode_all(output.add_stream(format.codec, rate, dict(format.options)), frames, on_written)

    # FFmpeg gets the file's name, because moving the index to the front opens the file a second time.
    with whole_file(path) as file:
        try:
            if crop is None:
                encode(file.name, format.container, _container_options(format.container))
            else:
                # PyAV cannot set a stream's projection, but it copies one that it has read.
                # The first copy goes on the output's own disk, which must have room for such a video.
                parent = os.path.dirname(file.name) if os.path.isfile(file.name) else None
                with TemporaryDirectory(prefix=".splatview-", dir=parent) as folder:
                    marked = os.path.join(folder, "marked.mp4")
                    encode(marked, "mp4", {})
                    with open(marked, "r+b") as marked_file:
                        mark_mp4_as_spherical(marked_file, crop)
                    _copy_video(marked, file.name, format.container)
        except av.FFmpegError as error:
            raise SplatviewError(f"{os.fspath(path)}: cannot write the video: {error.strerror}") from error


def _container_options(container: str) -> dict[str, str]:
    """With its index at the front, a video plays while it downloads."""
    return {"movflags": "faststart"} if container in ("mp4", "mov") else {}


def _copy_video(source: str, target: str, container: str) -> None:
    """Put an encoded video and its projection into another container."""
    import av

    options = _container_options(container)
    if container in ("mp4", "mov"):
        # FFmpeg writes the projection only as an unofficial box of MP4, which QuickTime players read too.
        container, options = "mp4", options | {"strict": "unofficial"}
    with av.open(source) as reading, av.open(target, "w", format=container, options=options) as output:
        stream = output.add_stream_from_template(reading.streams.video[0])
        for packet in reading.demux():
            if packet.size:  # An empty packet marks the end.
                packet.stream = stream
                output.mux(packet)


def _encode_all(stream: Any, frames: Iterable[Frame], on_written: Callable[[], object]) -> None:
    encoding: Future[None] | None = None
    with ThreadPool(1) as encoder:
        for index, frame in enumerate(frames):
            if encoding is not None:
                encoding.result()
            encoding = encoder.submit(_encode, stream, index, frame)
            on_written()
    if encoding is None:
        raise ValueError("a video needs at least one frame")
    encoding.result()
    stream.container.mux(stream.encode())  # This flushes the frames that the codec still holds.


def _encode(stream: Any, index: int, frame: Frame) -> None:
    import av

    if frame.transparent:
        raise ValueError("a video has no transparency, so its frames must be drawn over a background")
    pixels = frame.to_numpy().rgba
    if pixels.dtype != np.uint8 or frame.batch_shape:
        pixels = np.asarray(frame.to_image().convert("RGBA"))
    height, width, _ = pixels.shape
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
