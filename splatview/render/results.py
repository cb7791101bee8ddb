"""What `Renderer.pick`, `Renderer.contributions` and `Renderer.stats` return."""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from ..common.arrays import Matrix
from .instances import Instance


@dataclass(frozen=True, eq=False)
class Hit:
    """The splat that contributes most to a pixel.

    Attributes:
        instance: The instance that the splat belongs to.
        index: The splat's row in `instance.splats`.
        position: (3,) the point in the world on the pixel's ray, at the splat's depth.
    """

    instance: Instance
    index: int
    position: Matrix


@dataclass(frozen=True, eq=False)
class Contribution:
    """How much each splat of one instance shows in a set of views.

    A splat's blend weight at a pixel is its alpha there, times the transmittance in front of it.

    Attributes:
        total: (N,) or (N, D) float32. The sum over all pixels of all views of the splat's blend weight, times
            the pixel's own weight if weights were given.
        peak: (N,) float32. The splat's greatest blend weight at any pixel, whatever the pixels' weights.
    """

    total: NDArray[np.float32]
    peak: NDArray[np.float32]


@dataclass(frozen=True)
class Stats:
    """Counts and times of a frame. The times are empty where the device cannot measure them.

    Attributes:
        visible: How many splats survive culling.
        pairs: How many tile intersections the tiles method makes. It is 0 for quads.
        stage_ms: The mean milliseconds of each stage, by its name.
        shader_ms: The same times in more detail, by "stage: shader".
    """

    visible: int = 0
    pairs: int = 0
    stage_ms: dict[str, float] = field(default_factory=dict)
    shader_ms: dict[str, float] = field(default_factory=dict)
