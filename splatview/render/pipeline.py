"""A frame from first stage to last, and the working memory that frames share."""

import math

import wgpu

from ..gpu import memory, native
from ..gpu.timers import PassTimer
from .composite import Target, composite
from .develop import capture_images, develop
from .instances import SLOT_BYTES
from .layers import Layers, Size
from .pages import CHUNK
from .project import Projector, Stages
from .quads import Quads
from .shot import Shot, status_offset
from .tiles import Tiles

FRAMES_BETWEEN_POLLS = 32
SIZE_STEP = 128


class Pipeline:
    """Frames run one after another on the GPU, so any number of them can use the same memory."""

    def __init__(self, device: wgpu.GPUDevice) -> None:
        self.device = device
        self._projector: Projector | None = None
        self._layers: dict[str, Layers] = {}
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

    def _blend(
        self,
        encoder: wgpu.GPUCommandEncoder,
        layers: Layers,
        shot: Shot,
        last: Stages,
        timer: PassTimer | None,
    ) -> None:
        if isinstance(layers, Tiles):
            stages = layers.projector.stages(encoder, shot, *layers.budget(shot))
            _record(encoder, stages + layers.stages(shot) + last, timer)
        elif isinstance(layers, Quads):
            _record(encoder, layers.projector.stages(encoder, shot), timer)
            layers.draw(encoder, shot, _stamps(timer, "blend: render/quads"))
            _record(encoder, last, timer)

    def draw(
        self, encoder: wgpu.GPUCommandEncoder, shot: Shot, target: Target, timer: PassTimer | None = None
    ) -> None:
        """Record a frame onto a host's target."""
        layers = self._layers_for(shot)
        if target.storage and shot.background is not None and not shot.depth:
            last = develop(layers, shot, [target.view], "uint8", opaque=True)
            self._blend(encoder, layers, shot, [("composite", [last])], timer)
        else:
            self._blend(encoder, layers, shot, [], timer)
            composite(encoder, layers, shot, target, _stamps(timer, "composite: render/composite"))

    def expose(self, encoder: wgpu.GPUCommandEncoder, shot: Shot, dtype: str) -> list[wgpu.GPUTexture]:
        """Record a frame into images of its own."""
        layers = self._layers_for(shot)
        images = capture_images(layers, shot, dtype)
        self._blend(
            encoder, layers, shot, [("develop", [develop(layers, shot, images, dtype, opaque=False)])], None
        )
        return [image.texture for image in images]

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
        tiles = self.tiles
        if tiles is None:
            return
        self._frames += 1
        if self._poll is not None and self._poll.arrived:
            poll, self._poll = self._poll, None
            pairs = poll.wait()[0].cast("I")[0]
            poll.close()
            tiles.grow(pairs)
        if self._poll is None and (self._frames.bit_count() == 1 or self._frames % FRAMES_BETWEEN_POLLS == 0):
            # A submit of its own: the caller's encoder may be submitted late, or never.
            encoder = self.device.create_command_encoder()
            self.copy_pairs_wanted(encoder, self._poll_buffer)
            self._poll = native.Download(self.device, encoder, [self._poll_buffer])


def _stamps(timer: PassTimer | None, name: str) -> native.Timestamps | None:
    return None if timer is None else timer.stamps(name)


def _record(encoder: wgpu.GPUCommandEncoder, stages: Stages, timer: PassTimer | None) -> None:
    """All in one pass, which is the quickest; under a timer, a pass for each dispatch."""
    if timer is not None:
        for stage, steps in stages:
            for step in steps:
                native.record(encoder, [step], timer.stamps(f"{stage}: {step.name}"))
    elif stages:
        native.record(encoder, [step for _, steps in stages for step in steps])
