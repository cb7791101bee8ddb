"""The methods of blending on a GPU. Each is a `Rasterizer` here, and a folder of its name in shaders/."""

import wgpu

from ..frames.rasterizer import Rasterizer
from ..frames.spec import Job
from .quads import QuadRasterizer
from .tiles import TileRasterizer

# A frame that its renderer's method cannot draw, or gets wrong, goes to the first of these that can draw it.
RASTERIZERS: dict[str, Rasterizer] = {each.name: each for each in (TileRasterizer(), QuadRasterizer())}


def rasterizers_for(method: str, job: Job, device: wgpu.GPUDevice) -> list[Rasterizer]:
    """Return those that can draw a job, in the order in which to try them. The method's own comes first."""
    in_order = dict.fromkeys([RASTERIZERS[method], *RASTERIZERS.values()])
    return [rasterizer for rasterizer in in_order if rasterizer.supports(job, device)]
