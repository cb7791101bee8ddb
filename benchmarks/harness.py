"""What the rendering benchmarks share: the views, their scenes, and a timed render loop."""

import functools
import gc
import itertools
import json
import time
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import wgpu
from numpy.typing import NDArray

import splatview as sv
from splatview.gpu import memory, recording, wgpu_private
from splatview.gpu.adapters import is_cpu
from splatview.splats import ARRAYS

FRAMES = 100
WARM_SECONDS = 1.2
TURN_DEGREES = 2

load = functools.cache(sv.load)


def views(shared: Path) -> dict[str, dict[str, Any]]:
    """Return the benchmark's views by name. Each names a scene, and gives a camera."""
    return {view["name"]: view for view in json.loads((shared / "reference/benchmark.json").read_text())}


def camera_of(view: dict[str, Any]) -> sv.Camera:
    return sv.Camera(view["view"], view["K"], view["width"], view["height"])


def turning(camera: sv.Camera, count: int = FRAMES) -> list[sv.Camera]:
    """Return cameras that turn a little to each side and back, so that no frame is like the one before."""
    cameras = []
    for angle in np.radians(TURN_DEGREES) * np.sin(np.linspace(0, 2 * np.pi, count, endpoint=False)):
        turn = np.eye(4)
        turn[0, 0] = turn[2, 2] = np.cos(angle)
        turn[0, 2], turn[2, 0] = np.sin(angle), -np.sin(angle)
        cameras.append(replace(camera, view=turn @ camera.view))
    return cameras


def grid_offsets(columns: int, rows: int, spacing: float) -> NDArray[np.float32]:
    """Return the points of a grid in the XZ plane, centred on the origin."""
    x, z = (spacing * (np.arange(count) - (count - 1) / 2) for count in (columns, rows))
    return np.array([(a, 0, b) for a in x for b in z], np.float32)


def repeated(splats: sv.Splats, offsets: NDArray[np.float32]) -> sv.Splats:
    """Return one Splats that holds a copy of these at each offset."""
    names = "quats", "scales", "opacities", "sh"
    arrays = {name: np.concatenate([getattr(splats, name)] * len(offsets)) for name in names}
    return replace(splats, means=(splats.means + offsets[:, None]).reshape(-1, 3), **arrays)


def scene_of(shared: Path, view: dict[str, Any]) -> sv.Splats:
    """Return a view's scene. The larger ones are a square grid of copies of one file."""
    copies = view.get("copies", 1)
    offsets = grid_offsets(copies, copies, view.get("spacing", 0))
    return repeated(load(shared / "scenes" / view["scene"]), offsets)


def gpu_bytes() -> int:
    """Return the total size of all buffers and textures that are alive."""
    gc.collect()
    counts = wgpu.diagnostics.object_counts.get_dict()
    return sum(counts[kind].get("resource_mem", 0) for kind in ("Buffer", "Texture"))


class Loop:
    """A host's render loop: an encoder and a submit for each frame, and the image left on the GPU.

    With `storage`, compute shaders may write the target. Without, it is drawn on, as a window's is.
    """

    def __init__(self, renderer: sv.Renderer, camera: sv.Camera, storage: bool = False) -> None:
        self.renderer, self.camera, self.device = renderer, camera, renderer.device
        size = camera.width, camera.height, 1
        usage = "RENDER_ATTACHMENT|COPY_SRC"
        if storage:
            usage += "|STORAGE_BINDING"
        self.target = self.device.create_texture(size=size, format="rgba8unorm", usage=usage)
        self._staging = memory.Staging(self.device)
        self._in_flight: deque[recording.Download] = deque()

    def _recorded(self) -> wgpu.GPUCommandEncoder:
        encoder = self.device.create_command_encoder()
        self.renderer.encode(encoder, self.camera, self.target, background=(0, 0, 0))
        return encoder

    def frame(self) -> None:
        self.device.queue.submit([self._recorded().finish()])

    def turning_frames(self) -> Callable[[], None]:
        """Return a function that draws a frame, with the camera turned a little further each time."""
        cameras = itertools.cycle(turning(self.camera))

        def frame() -> None:
            self.camera = next(cameras)
            self.frame()

        return frame

    def frame_within(self, ahead: int) -> None:
        """Draw a frame, and then wait until at most `ahead` frames are unfinished, as a swap chain does."""
        encoder, marker = self._recorded(), self._staging.lend(4)
        encoder.clear_buffer(marker)
        self._in_flight.append(recording.Download(self.device, encoder, marker))
        while len(self._in_flight) > ahead:
            self._staging.take_back(self._in_flight.popleft())

    def wait(self) -> None:
        """Wait for the GPU by polling, as CUDA does. Waking from a sleep would add a millisecond."""
        usual = wgpu_private.SPIN_SECONDS
        wgpu_private.SPIN_SECONDS = 0 if is_cpu(self.device) else 10  # A software driver needs the cores.
        memory.flush(self.device)
        wgpu_private.SPIN_SECONDS = usual

    def image(self) -> NDArray[np.uint8]:
        layout = {"bytes_per_row": 4 * self.camera.width}
        pixels = self.device.queue.read_texture({"texture": self.target}, layout, self.target.size)
        return np.frombuffer(pixels, np.uint8).reshape(self.camera.height, -1, 4)[..., :3]

    def python_ms(self, frame: Callable[[], None]) -> float:
        """Return the median time to record and submit a frame. The queue is kept too short to block."""
        times = []
        for index in range(FRAMES):
            if index % 5 == 0:
                self.wait()
            start = time.perf_counter()
            frame()
            times.append(time.perf_counter() - start)
        return 1000 * float(np.median(times))


def wall_ms(frame: Callable[[], object], wait: Callable[[], object], frames: int = FRAMES) -> float:
    """Milliseconds a frame, back to back: the median of five rounds.

    A GPU that has been idle runs at a lower clock for a while, so rounds to warm up come first.
    """

    def one_round() -> float:
        start = time.perf_counter()
        for _ in range(frames):
            frame()
        wait()
        return time.perf_counter() - start

    one_round()  # It may compile shaders, so it does not count as warming up.
    warm = one_round()
    while warm < WARM_SECONDS:
        warm += one_round()
    return 1000 * float(np.median([one_round() for _ in range(5)])) / frames


def tensors_of(splats: sv.Splats, cameras: Sequence[sv.Camera]) -> list[Any]:
    """Return gsplat's first arguments as CUDA tensors: means, quats, scales, opacities, SH, viewmats, Ks."""
    import torch

    arrays = [getattr(splats, name) for name in ARRAYS]
    arrays += [np.array([camera.view for camera in cameras]), np.array([camera.K for camera in cameras])]
    return [torch.tensor(array, dtype=torch.float32, device="cuda") for array in arrays]


def print_table(columns: Sequence[str], rows: dict[str, list[str]]) -> None:
    print(f"\n| {' | '.join(columns)} |\n{'|---' * len(columns)}|")
    for name, cells in rows.items():
        print(f"| {name} | {' | '.join(cells)} |", flush=True)


def gsplat_call(splats: sv.Splats, *cameras: sv.Camera) -> Callable[[], Any]:
    """Return a function that draws the next camera by gsplat's own path for the kernel, on the GPU."""
    import gsplat
    import torch

    camera = cameras[0]
    *scene, views, Ks = tensors_of(splats, cameras)
    poses = itertools.cycle(zip(views.split(1), Ks.split(1), strict=True))
    settings: dict[str, Any] = {"sh_degree": splats.sh_degree, "packed": False}
    if splats.kernel == "ray":
        settings |= {"with_ut": True, "with_eval3d": True}
    if splats.antialiased:
        settings["rasterize_mode"] = "antialiased"
    if camera.projection == "orthographic":
        settings["camera_model"] = "ortho"
    draw = gsplat.rasterization_2dgs if splats.kernel == "disc" else gsplat.rasterization
    return torch.no_grad()(lambda: draw(*scene, *next(poses), camera.width, camera.height, **settings)[0])


def pixels_of(images: Any) -> NDArray[np.uint8]:
    """Return the first of gsplat's float images as uint8 RGB."""
    return (images[0, ..., :3].clamp(0, 1) * 255).round().byte().cpu().numpy()
