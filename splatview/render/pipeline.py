"""A frame from first stage to last, and the working memory that frames share."""

import math
import weakref
from collections.abc import Callable, Hashable

import wgpu

from ..gpu import memory, native
from ..gpu.timers import PassTimer
from .composite import Target, composite
from .develop import capture_images, develop
from .instances import SLOT_BYTES
from .layers import Layers, Size
from .layout import Layout
from .pages import CHUNK
from .project import Projector
from .quads import Quads
from .recipe import Recipe
from .shot import Shot, status_offset
from .tiles import Tiles

FRAMES_BETWEEN_POLLS = 64
SIZE_STEP = 128


class Pipeline:
    """Frames run one after another on the GPU, so any number of them can use the same memory."""

    def __init__(self, device: wgpu.GPUDevice) -> None:
        self.device = device
        self._projector: Projector | None = None
        self._layers: dict[str, Layers] = {}
        self._recipes: weakref.WeakKeyDictionary[Layout, tuple[Hashable, Recipe]]  # the latest alone
        self._recipes = weakref.WeakKeyDictionary()
        self._frames = 0  # since layers were last made
        usage = memory.Usage.MAP_READ | memory.Usage.COPY_DST
        self._poll_buffer = memory.create_buffer(device, "pairs wanted", 4, usage)
        self._poll: native.Download | None = None

    def projector_for(self, shot: Shot) -> Projector:
        if self._projector is None or not self._projector.suits(shot):
            slots = shot.layout.slots
            if self._projector is not None and self._projector.slots < slots:  # it will grow again
                most = memory.binding_limit(self.device) // SLOT_BYTES
                slots = min(slots + slots // 8, most) // CHUNK * CHUNK
            self._recipes.clear()
            self._projector, self._layers = None, {}  # free the old memory before taking more
            self._projector = Projector(self.device, slots, 2 * len(shot.instance_rows), shot.depth_bits)
        return self._projector

    def _layers_for(self, shot: Shot) -> Layers:
        projector, method = self.projector_for(shot), shot.method
        size = shot.camera.width, shot.camera.height
        room = self._layers[method].size if method in self._layers else None
        if room is None or size[0] > room[0] or size[1] > room[1]:
            self._layers.pop(method, None)
            self._layers[method] = (Tiles if method == "tiles" else Quads)(
                projector, self._grown(size, room or size)
            )
            self._frames = 0
        return self._layers[method]

    def _grown(self, size: Size, old: Size) -> Size:
        """Room for both sizes. A side that grows takes a step more, as a dragged window keeps growing."""
        longest = self.device.limits["max-texture-dimension-2d"]
        width, height = (
            was if new <= was else min(new + SIZE_STEP, longest) for new, was in zip(size, old, strict=True)
        )
        # A wide image after a tall one must not ask for the square around both.
        wasteful = width * height > max(4 * math.prod(size), 4 * math.prod(old), 2**22)
        return size if wasteful else (width, height)

    def _recipe(self, shot: Shot, ending: Hashable, make: Callable[[Layers], Recipe]) -> Recipe:
        size = shot.camera.width, shot.camera.height
        key = ending, size, shot.origin, shot.method, shot.depth_bits, shot.depth, shot.host_depth
        latest = self._recipes.get(shot.layout)
        if latest is None or latest[0] != key:
            del latest  # it would keep the old memory alive
            self._recipes.clear()
            latest = self._recipes[shot.layout] = key, make(self._layers_for(shot))
        return latest[1]

    def draw(
        self, encoder: wgpu.GPUCommandEncoder, shot: Shot, target: Target, timer: PassTimer | None = None
    ) -> None:
        """Record a frame onto a host's target."""
        over = shot.background is None
        in_compute = target.storage and not over and not shot.depth

        def make(layers: Layers) -> Recipe:
            if not in_compute:
                return Recipe(layers, shot, [], composite(layers, shot, target))
            last = develop(layers, shot, [target.view], "uint8", opaque=True)
            return Recipe(layers, shot, [("composite", [last])], None)

        ending = target.view if in_compute else (target.format, target.linear, over)
        self._recipe(shot, ending, make).record(encoder, shot, target.view, timer)

    def expose(self, encoder: wgpu.GPUCommandEncoder, shot: Shot, dtype: str) -> list[wgpu.GPUTexture]:
        """Record a frame into images of its own."""

        def make(layers: Layers) -> Recipe:
            last = develop(layers, shot, capture_images(layers, shot, dtype), dtype, opaque=False)
            return Recipe(layers, shot, [("develop", [last])], None)

        recipe = self._recipe(shot, dtype, make)
        recipe.record(encoder, shot)
        return [image.texture for image in capture_images(recipe.layers, shot, dtype)]

    def make_room(self, pairs: int) -> None:
        """Grow the bin lists, if they hold fewer pairs than this."""
        if (tiles := self.tiles) and pairs > tiles.bins.capacity:
            self._recipes.clear()
            tiles.grow(pairs)

    @property
    def tiles(self) -> Tiles | None:
        layers = self._layers.get("tiles")
        return layers if isinstance(layers, Tiles) else None

    def copy_pairs_wanted(self, encoder: wgpu.GPUCommandEncoder, buffer: wgpu.GPUBuffer) -> None:
        if self._projector is not None:
            encoder.copy_buffer_to_buffer(
                self._projector.status, status_offset("most_pairs_wanted"), buffer, 0, 4
            )

    def follow_demand(self) -> None:
        """Grow the bin lists if earlier frames wanted more. It asks now and then, and never waits."""
        if "tiles" not in self._layers:
            return
        self._frames += 1
        if self._poll is not None and self._poll.arrived:
            poll, self._poll = self._poll, None
            pairs = poll.wait()[0].cast("I")[0]
            poll.close()
            self.make_room(pairs)
        if self._poll is None and (self._frames.bit_count() == 1 or self._frames % FRAMES_BETWEEN_POLLS == 0):
            # A submit of its own: the caller's encoder may be submitted late, or never.
            encoder = self.device.create_command_encoder()
            self.copy_pairs_wanted(encoder, self._poll_buffer)
            self._poll = native.Download(self.device, encoder, [self._poll_buffer])
