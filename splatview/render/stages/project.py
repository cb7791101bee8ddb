"""The frame's parameters, and then each splat culled, projected and coloured."""

from ...gpu.native import Command
from ...gpu.parameters import ParameterWriter
from ..frame_inputs import FrameInputs
from ..scene.packing import colour_elements
from .stage import Context, Step


def parameters(frame: Context) -> list[Step]:
    """The instance rows follow the frame's parameters in one buffer, for one write a frame."""
    setup, buffers = frame.setup, frame.buffers
    writer = ParameterWriter(setup.compiler, frame["parameters"])

    def write(inputs: FrameInputs) -> list[Command]:
        data = inputs.parameters(setup.views, buffers.tile_budget(inputs.layout.slots))
        return writer.write(data[: buffers.rows_at].ljust(buffers.rows_at, b"\0") + inputs.instance_rows)

    return [write]


def project(frame: Context) -> list[Step]:
    terms, elements = (frame.setup.degree + 1) ** 2, colour_elements(frame.setup.degree)
    shader = frame.shader(
        "project", TERMS=terms, ELEMENTS=elements, RECORD_ACCESS="storage, read_write", UNROLL=True
    )
    bound, views = shader.bind(frame), frame.setup.views
    return [
        lambda inputs: [
            shader.over(views * count, bound, *shader.bind_late(page)) for count, page in inputs.layout.pages
        ]
    ]
