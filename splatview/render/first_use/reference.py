"""A small, slow renderer in NumPy. It tells what the trial scenes should look like.

It is meant for splats whose centres lie inside the image, and it holds every splat's weight at every pixel.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ...camera import Camera
from ...splats import Splats
from ...splats.harmonics import sh_basis
from ...splats.rotations import rotations_of
from .. import kernels
from ..kernels import MAX_ALPHA, MIN_ALPHA

MAX_FALLOFF = 30  # Nothing shows there, and smaller alphas would be slow to compute with.

Array = NDArray[np.floating]


@dataclass
class Reference:
    """What the N splats of some scenes contribute to an image. They are in the scenes' own order."""

    scenes: Sequence[Splats]
    camera: Camera
    weights: Array  # (H, W, N) blend weights.
    colours: Array  # (N, 3)
    normals: Array  # (N, 3)
    surface: NDArray[np.int64]  # (H, W) the splat that takes the transmittance down to one half, or -1.

    @property
    def hits(self) -> Array:
        """(H, W, N) The depth at which each ray passes through each splat's densest part."""
        return np.concatenate([_hits(splats, self.camera) for splats in self.scenes], axis=2)

    @property
    def blended_depths(self) -> Array:
        """(H, W, N) What each splat adds to expected depth: its hit, or the depth of a flattened centre."""
        is_flattened = [_is_flattened(splats, self.camera) for splats in self.scenes for _ in splats.means]
        return np.where(is_flattened, np.concatenate([s.means[:, 2] for s in self.scenes]), self.hits)

    def blend(self, values: Array) -> Array:
        """Return the sum over the splats of weight times value. values is (N,) or (N, D)."""
        return self.weights @ values.astype(self.weights.dtype)


def draw(
    scenes: Sequence[Splats], camera: Camera, occluder: Array | None = None, by_distance: bool = False
) -> Reference:
    """Draw scenes with a camera whose view matrix is the identity."""
    alphas = np.concatenate([_alphas(splats, camera) for splats in scenes], axis=2)
    means = np.concatenate([splats.means for splats in scenes])
    depths = camera.lens.depth(*means.T)
    alphas[alphas < MIN_ALPHA] = 0
    if occluder is not None:
        alphas[depths > occluder[..., None]] = 0

    order = np.argsort(np.linalg.norm(means, axis=1) if by_distance else depths)
    alphas = np.minimum(alphas[..., order], MAX_ALPHA)
    transmittances_after = np.exp(np.cumsum(np.log1p(-alphas), axis=2))
    weights = (alphas * transmittances_after / (1 - alphas))[..., np.argsort(order)]
    is_covered = transmittances_after <= 0.5
    surface = np.where(is_covered[..., -1], order[is_covered.argmax(axis=2)], -1)
    colours = np.concatenate([_colours(splats) for splats in scenes])
    normals = np.concatenate([_normals(splats, camera) for splats in scenes])
    return Reference(scenes, camera, weights, colours, normals, surface)


def _is_flattened(splats: Splats, camera: Camera) -> bool:
    return splats.kernel == "ellipse" and not camera.lens.is_wide


def _colours(splats: Splats) -> Array:
    directions = splats.means / np.linalg.norm(splats.means, axis=1, keepdims=True)
    return np.maximum(0.5 + np.einsum("nk,nkc->nc", sh_basis(directions, splats.sh_degree), splats.sh), 0)


def _normals(splats: Splats, camera: Camera) -> Array:
    shortest = np.full(len(splats), 2) if splats.kernel == "disc" else splats.scales.argmin(axis=1)
    normals = rotations_of(splats.quats)[np.arange(len(splats)), :, shortest]
    lines_of_sight = [0, 0, 1] if camera.lens.has_parallel_rays else splats.means
    return normals * -np.sign(np.sum(normals * lines_of_sight, axis=1, keepdims=True))


def _alphas(splats: Splats, camera: Camera) -> Array:
    """Return each splat's alpha at each pixel, (H, W, N), with no cap and no cut-off."""
    if _is_flattened(splats, camera):
        falloffs = _falloffs_of(_flattened(splats, camera), camera)
    else:
        falloffs, _ = _trace(splats, camera)
        if splats.kernel == "disc" and not camera.lens.is_wide:
            falloffs = np.minimum(falloffs, _falloffs_of(_low_pass(splats, camera), camera))
    return (splats.opacities * np.exp2(-np.minimum(falloffs, MAX_FALLOFF))).astype(np.float32)


def _pixels(camera: Camera) -> tuple[Array, Array]:
    """Return the x and y of the pixels' centres, which broadcast to (H, W)."""
    return np.arange(camera.width)[None] + 0.5, np.arange(camera.height)[:, None] + 0.5


def _centres(splats: Splats) -> kernels.Vector:
    x, y, z = splats.means.T.astype(np.float64)
    return x, y, z


def _axes(splats: Splats) -> kernels.Axes:
    scales = splats.scales * np.array([1, 1, 0 if splats.kernel == "disc" else 1])
    first, second, third = (rotations_of(splats.quats) * scales[:, None, :]).T
    return tuple(first), tuple(second), tuple(third)


def _falloffs_of(ellipses: kernels.Ellipse, camera: Camera) -> Array:
    x, y = (each[..., None].astype(np.float32) for each in _pixels(camera))
    return kernels.ellipse_falloff(kernels.Ellipse(*(each.astype(np.float32) for each in ellipses)), x, y)


def _flattened(splats: Splats, camera: Camera) -> kernels.Ellipse:
    """Return the splats' ellipses on the screen. The lens's Jacobian is taken by central differences."""
    step, means = 1e-4, splats.means.astype(np.float64)
    moves = [camera.project(means + step * axis) - camera.project(means - step * axis) for axis in np.eye(3)]
    x_gradient, y_gradient, _ = np.transpose(moves, (2, 0, 1)) / (2 * step)
    x, y, _ = camera.project(means).T
    x_row, y_row = (kernels.dots(_axes(splats), tuple(gradient)) for gradient in (x_gradient, y_gradient))
    ellipses, _ = kernels.flatten(x, y, x_row, y_row, splats.blur)
    return ellipses


def _low_pass(splats: Splats, camera: Camera) -> kernels.Ellipse:
    """Return the small round Gaussians that keep discs visible when they are seen edge-on."""
    points = _centres(splats)
    if not camera.lens.has_parallel_rays:
        points = kernels.outline_centre(points, _axes(splats))
    x, y, _ = camera.project(np.column_stack(points)).T
    return kernels.low_pass(x, y)


def _trace(splats: Splats, camera: Camera) -> tuple[Array, Array]:
    """Return the least falloff of each splat along each pixel's ray, and the depth there, (H, W, N)."""
    columns, rows = np.broadcast_arrays(*_pixels(camera))
    points = camera.unproject(columns, rows, 1)
    x, y, z = np.moveaxis(np.nan_to_num(points), 2, 0)[..., None]  # Not every pixel has a ray.
    traced = kernels.trace(_centres(splats), _axes(splats), camera.K[0, 0], camera.lens.has_parallel_rays)
    return kernels.along_ray(traced, (x, y, z))


def _hits(splats: Splats, camera: Camera) -> Array:
    _, hits = _trace(splats, camera)
    bounds = kernels.hit_bounds(_centres(splats)[2], _axes(splats), camera.near, camera.lens.is_wide)
    return hits.clip(*bounds)
