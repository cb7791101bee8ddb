"""The last stage of `encode` where compute shaders cannot write the host's target: a draw of the image."""

from functools import partial

from ...gpu.commands import Command, Draw
from .projection import KEY_RANGES, VISIBLE, Hook
from .rasterizer import Rasterizer
from .spec import FrameResources, FrameSpec
from .stage import FRAME, Resource, Stage, StageBuilder, Step, image_of


def composite_stage(spec: FrameSpec, rasterizer: Rasterizer) -> Stage:
    assert spec.composite is not None
    # Empty parts of the image can be left out only where the target keeps what it holds.
    coverage = rasterizer.coverage if spec.composite.over else Hook()
    vertices = rasterizer.coverage_vertices(spec) if coverage.shader else 3
    images = [image_of(output) for output in spec.outputs]
    reads: tuple[Resource, ...] = (FRAME, VISIBLE, KEY_RANGES, *coverage.buffers, *images)
    return Stage("composite", partial(_draw, coverage=coverage, vertices=vertices), reads, writes=())


def _draw(stage: StageBuilder, coverage: Hook, vertices: int) -> list[Step]:
    composite, size = stage.spec.composite, stage.spec.size
    assert composite is not None
    shader = stage.shader(
        "render/composite",
        targets=(composite.format,),
        blend=composite.over,
        LINEAR_TARGET=composite.linear,
        OVER_TARGET=composite.over,
        COVERAGE_HOOK=coverage.shader,
        SHOWN=composite.shown,
        SHOWING=True,
        LINEAR_LIGHT=False,  # The image is encoded already, and so are the colours of a shown output.
    )
    bind_groups = [shader.bind(stage)]

    def draw(resources: FrameResources) -> list[Command]:
        viewport = (*resources.origin, *size)
        return [Draw(shader.name, shader, bind_groups, [resources.named["target"]], viewport, vertices)]

    return [draw]
