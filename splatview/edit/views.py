"""What decimation learns by drawing a scene: how much each splat shows, and how a merged scene is wrong."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from ..camera import Camera
from ..render import Renderer
from ..splats import SH_C0, Splats
from ..splats.rotations import Array

Progress = Callable[[float], None]

# Each splat is corrected by these multiples of the mean error at its pixels. They suit real captures.
COLOUR_STEP = 1.3
OPACITY_STEP = 1.5
DAMPING = 0.05  # A splat that shows less than this part of the median is corrected by less.


def contributions(splats: Splats, cameras: Sequence[Camera], progress: Progress) -> Array:
    """Return each splat's blend weight, summed over the pixels of all the cameras."""
    with Renderer(splats) as renderer:
        return renderer.contributions(_reported(cameras, progress))[0].total


def corrected(merged: Splats, original: Splats, cameras: Sequence[Camera], progress: Progress) -> Splats:
    """Return the merged splats with colours and opacities that bring their pictures nearer the original's.

    The error at each pixel is shared among the splats that are blended there, by their blend weights.
    """
    # Linear light is blended as stored. Drawn as if it were sRGB, it is not encoded afterwards.
    with (
        Renderer(replace(original, color_space="srgb")) as reference,
        Renderer(replace(merged, color_space="srgb")) as renderer,
    ):
        errors = (_errors(reference, renderer, camera) for camera in _reported(cameras, progress))
        sums = renderer.contributions(cameras, errors)[0].total
    weights = sums[:, 4:]
    mean_errors = sums[:, :4] / (weights + DAMPING * np.median(weights) + 1e-9)
    sh = merged.sh.copy()
    sh[:, 0] += COLOUR_STEP * mean_errors[:, :3] / SH_C0
    opacities = np.minimum(merged.opacities * np.exp(OPACITY_STEP * mean_errors[:, 3]), 1)
    return replace(merged, sh=sh, opacities=opacities)


def _errors(reference: Renderer, renderer: Renderer, camera: Camera) -> Array:
    """Return an (H, W, 5) image: what is lacking in red, green, blue and alpha, and then ones."""
    wanted, found = (
        own.capture(camera, background="black", dtype=np.float32) for own in (reference, renderer)
    )
    alpha_errors = wanted.alpha - found.alpha
    # Colour that is lacking only because coverage is lacking is left to the opacity.
    coverage = found.alpha / np.maximum(wanted.alpha, 1e-3)
    colour_errors = (wanted.rgb * coverage[..., None] - found.rgb).clip(-1, 1)
    colour_errors[wanted.alpha < 1e-3] = 0
    return np.dstack([colour_errors, alpha_errors, np.ones_like(alpha_errors)])


def _reported(cameras: Sequence[Camera], progress: Progress) -> Iterator[Camera]:
    for number, camera in enumerate(cameras):
        progress(number / len(cameras))
        yield camera
