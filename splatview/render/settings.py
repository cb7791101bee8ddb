"""Frozen settings that decide what a frame looks like. They are compared and hashed as tuples."""

from typing import NamedTuple

from ..camera import Camera
from ..camera.lenses import Lens

Colour = tuple[float, float, float]


class RenderOptions(NamedTuple):
    """The assignable settings of a `Renderer`, which documents them. Assigning one makes a new object."""

    method: str = "quads"
    depth_bits: int = 24
    max_sh_degree: int = 4
    order: str = "auto"


class Optics(NamedTuple):
    """All of a camera but its pose and intrinsics. The views of one batch share it."""

    lens: Lens
    size: tuple[int, int]  # Width and height.
    near: float
    far: float
    reversed_z: bool

    @classmethod
    def of(cls, camera: Camera) -> "Optics":
        return cls(camera.lens, (camera.width, camera.height), camera.near, camera.far, camera.reversed_z)
