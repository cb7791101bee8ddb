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

MIN_ALPHA = 1 / 255
MAX_ALPHA = 0.999
MAX_SIGMAS = 3.34  # A hit is kept within this many standard deviations of its splat's depth.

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
    axes, pixels = _axes(splats), _pixels(camera)
    if _is_flattened(splats, camera):
        squared_distances = _ellipse_distances(splats, axes, camera, pixels)
    else:
        squared_distances = _traced_distances(splats, axes, camera, pixels)
    return (splats.opacities * np.exp(-0.5 * np.minimum(squared_distances, 40))).astype(np.float32)


def _ellipse_distances(splats: Splats, axes: Array, camera: Camera, pixels: Array) -> Array:
    """Return the squared Mahalanobis distances on the screen. The Jacobian is a central difference."""
    step, means = 1e-4, splats.means.astype(np.float64)
    differences = [
        camera.project(means + step * axis) - camera.project(means - step * axis) for axis in np.eye(3)
    ]
    flattened = np.stack(differences, axis=2)[:, :2] / (2 * step) @ axes
    conics = np.linalg.inv(flattened @ flattened.transpose(0, 2, 1) + splats.blur * np.eye(2)).astype(
        np.float32
    )
    centres = camera.project(means)[:, :2]
    x = (pixels[:1, :, :1] - centres[:, 0]).astype(np.float32)
    y = (pixels[:, :1, 1:] - centres[:, 1]).astype(np.float32)
    return conics[:, 0, 0] * x * x + y * (2 * conics[:, 0, 1] * x + conics[:, 1, 1] * y)


def _pixels(camera: Camera) -> Array:
    return np.dstack(np.meshgrid(np.arange(camera.width), np.arange(camera.height))) + 0.5


def _axes(splats: Splats) -> Array:
    """Return each splat's scaled axes in columns, (N, 3, 3). A disc is all but flat."""
    scales = splats.scales * np.array([1, 1, 1e-6 if splats.kernel == "disc" else 1])
    return rotations_of(splats.quats) * scales[:, None, :]


def _trace(splats: Splats, camera: Camera) -> tuple[Array, Array]:
    """Return the depth of each ray's hit on each splat, and its squared Mahalanobis distance, (H, W, N)."""
    x, y = np.moveaxis(_pixels(camera), 2, 0)
    origins = camera.unproject(x, y, 0)
    to_splat = np.linalg.inv(_axes(splats))
    starts = np.einsum("nij,yxj->yxni", to_splat, origins) - np.einsum("nij,nj->ni", to_splat, splats.means)
    directions = np.einsum("nij,yxj->yxni", to_splat, camera.unproject(x, y, 1) - origins)
    hits = np.maximum(-np.sum(starts * directions, axis=3) / np.sum(directions**2, axis=3), 0)
    squared_distances = np.sum((starts + hits[..., None] * directions) ** 2, axis=3)
    return np.nan_to_num(hits), np.nan_to_num(squared_distances, nan=np.inf)  # Not every pixel has a ray.


def _hits(splats: Splats, camera: Camera) -> Array:
    hits, _ = _trace(splats, camera)
    if camera.lens.is_wide:
        return np.maximum(hits, camera.near)
    depths, reach = splats.means[:, 2], MAX_SIGMAS * np.linalg.norm(_axes(splats)[:, 2], axis=1)
    return np.where(hits > 0, hits, np.inf).clip(depths - reach, depths + reach)


def _traced_distances(splats: Splats, axes: Array, camera: Camera, pixels: Array) -> Array:
    """Return the squared Mahalanobis distances of the pixels' rays, with 2DGS's low-pass filter for discs."""
    _, squared_distances = _trace(splats, camera)
    if splats.kernel != "disc" or camera.lens.is_wide:
        return squared_distances
    low_pass = 2 * np.sum((pixels[:, :, None] - _outline_centres(splats, axes, camera)) ** 2, axis=3)
    return np.minimum(squared_distances, low_pass)


def _outline_centres(splats: Splats, axes: Array, camera: Camera) -> Array:
    """Return the pixels on which 2DGS centres its low-pass filter: the middles of the discs' outlines."""
    points = splats.means.astype(np.float64)
    if not camera.lens.has_parallel_rays:
        points = points * points[:, 2:] - np.einsum("nij,nj->ni", axes[:, :, :2], axes[:, 2, :2])
    return camera.project(points)[:, :2]
