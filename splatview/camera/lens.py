"""The name by which the renderer gets a lens's distortion, until it uses `Lens.shader_uniforms`."""

from .lenses import LENSES
from .lenses.distortion import Distortion


def lens_of(projection: str, distortion: tuple[float, ...]) -> Distortion:
    return LENSES[projection](distortion).distortion_model
