"""A small, slow renderer in NumPy. It tells what the trial scenes should look like.

It is meant for splats whose centres lie inside the image, and it holds every splat's weight at every pixel.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...camera import Camera
from ...splats import Splats
from ...splats.harmonics import sh_basis
from ...splats.rotations import rotations_of

MIN_ALPHA = 1 / 255
MAX_ALPHA = 0.999

Array = NDArray[np.floating]


class Reference(NamedTuple):
    """What the N splats of some scenes contribute to an image. They are in the scenes' own order."""

    weights: Array  # (H, W, N) blend weights.
    colours: Array  # (N, 3)
    depths: Array  # (N,)
    normals: Array  # (N, 3)
    surface: NDArray[np.int64]  # (H, W) the splat that takes the transmittance down to one half, or -1.

    def blend(self, values: Array) -> Array:
        """Return the sum over the splats of weight times value. values is (N,) or (N, D)."""
        return self.weights @ values.astype(self.weights.dtype)


def draw(scenes: Sequence[Splats], camera: Camera, occluder: Array | None = None) -> Reference:
    """Draw scenes with a camera whose view matrix is the identity."""
    alphas = np.concatenate([_alphas(splats, camera) for splats in scenes], axis=2)
    depths = np.concatenate([camera.lens.depth(*splats.means.T) for splats in scenes])
    alphas[alphas < MIN_ALPHA] = 0
    if occluder is not None:
        alphas[depths > occluder[..., None]] = 0

    order = np.argsort(depths)
    alphas = np.minimum(alphas[..., order], MAX_ALPHA)
    transmittances_after = np.exp(np.cumsum(np.log1p(-alphas), axis=2))
    weights = (alphas * transmittances_after / (1 - alphas))[..., np.argsort(order)]
    is_covered = transmittances_after <= 0.5
    surface = np.where(is_covered[..., -1], order[is_covered.argmax(axis=2)], -1)
    colours = np.concatenate([_colours(splats) for splats in scenes])
    normals = np.concatenate([_normals(splats, camera) for splats in scenes])
    return Reference(weights, colours, depths, normals, surface)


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
    axes = rotations_of(splats.quats) * splats.scales[:, None, :]
    pixels = np.dstack(np.meshgrid(np.arange(camera.width), np.arange(camera.height))) + 0.5
    if splats.kernel == "ellipse":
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


def _traced_distances(splats: Splats, axes: Array, camera: Camera, pixels: Array) -> Array:
    """Return the squared Mahalanobis distances of the pixels' rays, in each splat's own axes."""
    near, far = (camera.unproject(pixels[..., 0], pixels[..., 1], depth) for depth in (1, 2))
    to_splat = np.linalg.inv(axes)
    starts = np.einsum("nij,yxj->yxni", to_splat, near) - np.einsum("nij,nj->ni", to_splat, splats.means)
    directions = np.einsum("nij,yxj->yxni", to_splat, far - near)
    if splats.kernel == "ray":
        return np.sum(np.cross(starts, directions) ** 2, axis=3) / np.sum(directions**2, axis=3)
    in_plane = starts[..., :2] - directions[..., :2] * starts[..., 2:] / directions[..., 2:]
    low_pass = 2 * np.sum((pixels[:, :, None] - _outline_centres(splats, axes, camera)) ** 2, axis=3)
    return np.minimum(np.sum(in_plane**2, axis=3), low_pass)


def _outline_centres(splats: Splats, axes: Array, camera: Camera) -> Array:
    """Return the pixels on which 2DGS centres its low-pass filter: the middles of the discs' outlines."""
    points = splats.means.astype(np.float64)
    if not camera.lens.has_parallel_rays:
        points = points * points[:, 2:] - np.einsum("nij,nj->ni", axes[:, :, :2], axes[:, 2, :2])
    return camera.project(points)[:, :2]
