"""The lenses: how a camera maps points to its image, and pixels to rays.

Each lens is one class here and one file in `shaders/lenses/`. To add one, subclass `Lens` and list the class
in `LENSES`.
"""

from functools import lru_cache

from .equirectangular import Equirectangular
from .fisheye import Fisheye
from .lens import ImageBounds, Lens
from .lidar import Lidar
from .orthographic import Orthographic
from .perspective import Perspective

LENSES: dict[str, type[Lens]] = {
    lens.name: lens for lens in (Perspective, Orthographic, Fisheye, Equirectangular, Lidar)
}


@lru_cache(1024)
def lens_for(
    projection: str, distortion: tuple[float, ...], elevations: tuple[float, ...], bounds: ImageBounds
) -> Lens:
    """Return the lens of a camera with these settings. The cameras of a moving view all share one object."""
    lens = LENSES[projection](distortion, elevations)
    return _shared(lens.for_image(bounds))


@lru_cache(1024)
def _shared(lens: Lens) -> Lens:
    """Return the first of all equal lenses, so that a zoom does not compute its tables again."""
    return lens


__all__ = [
    "LENSES",
    "Equirectangular",
    "Fisheye",
    "ImageBounds",
    "Lens",
    "Lidar",
    "Orthographic",
    "Perspective",
    "lens_for",
]
