"""Culling, projecting and colouring each splat: a dispatch for each page."""

from ..scene.packing import colour_elements
from .stage import Context, Step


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
