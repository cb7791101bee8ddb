"""A plain renderer in float64, one splat at a time: the definition of a correct image.

It shares no code with splatview, and reads only the arrays and fields of splats and cameras.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.polynomial import Legendre

LEAST_ALPHA, MOST_ALPHA = 1 / 255, 0.999
MARGIN = 0.15  # of the image's size, on each side, within which a perspective Jacobian is exact


class Picture(NamedTuple):
    colour: np.ndarray  # (H, W, 3) over the background, clipped to 0..1
    alpha: np.ndarray  # (H, W)
    depth: np.ndarray  # (H, W) expected depth; 0 where nothing was drawn


class Footprints(NamedTuple):
    centre: np.ndarray  # (N, 2) in pixels
    covariance: np.ndarray  # (N, 2, 2) in square pixels, with the blur
    opacity: np.ndarray
    colour: np.ndarray
    depth: np.ndarray


def harmonics(directions, degree):
    """The real spherical harmonics (N, (degree + 1)²), from their definition rather than a table."""
    x, y, z = directions.T
    columns = []
    for band in range(degree + 1):
        for order in range(-band, band + 1):
            m = abs(order)
            squared = (2 * band + 1) / (4 * math.pi) * math.factorial(band - m) / math.factorial(band + m)
            around = (x + 1j * y) ** m * (math.sqrt(2) if m else 1)
            along = (-1) ** m * math.sqrt(squared) * Legendre.basis(band).deriv(m)(z)
            columns.append(along * (around.imag if order < 0 else around.real))
    return np.stack(columns, axis=1)


def rotations(quats):
    """(N, 3, 3) from wxyz quaternions of any length."""
    unit = quats / np.linalg.norm(quats, axis=1, keepdims=True)
    cross = np.cross(np.eye(3), unit[:, None, 1:])
    return np.eye(3) + 2 * unit[:, 0, None, None] * cross + 2 * cross @ cross


def lens(points, camera):
    """Camera-space points on the image plane of focal length 1 (N, 2), and that map's Jacobian (N, 2, 3)."""
    xy, z = points[:, :2], points[:, 2:]
    flat = np.tile(np.eye(2, 3), (len(points), 1, 1))
    if camera.projection == "orthographic":
        return xy, flat
    if camera.projection == "perspective":
        size, focal, centre = np.array([camera.width, camera.height]), np.diag(camera.K)[:2], camera.K[:2, 2]
        low, high = (-MARGIN * size - centre) / focal, ((1 + MARGIN) * size - centre) / focal
        flat[:, :, 2] = -np.clip(xy / z, low, high)
        return xy / z, flat / z[:, :, None]
    radius = np.maximum(np.linalg.norm(xy, axis=1, keepdims=True), 1e-12 * z)
    angle, outward, squared = np.arctan2(radius, z), xy / radius, radius**2 + z**2
    radial = outward[:, :, None] * outward[:, None, :]
    flat[:, :, :2] = radial * (z / squared)[:, :, None] + (np.eye(2) - radial) * (angle / radius)[:, :, None]
    flat[:, :, 2] = -xy / squared
    return outward * angle, flat


def project(splats, camera, transform=None):
    """The footprints of the splats between near and far. transform is 4x4 object-to-world."""
    view = camera.view if transform is None else camera.view @ transform
    points = splats.means.astype(float) @ view[:3, :3].T + view[:3, 3]
    kept = (camera.near <= points[:, 2]) & (points[:, 2] <= camera.far)
    means, quats, scales, opacity, sh = (
        getattr(splats, name)[kept].astype(float) for name in ("means", "quats", "scales", "opacities", "sh")
    )
    on_plane, jacobian = lens(points[kept], camera)
    axes = camera.K[:2, :2] @ jacobian @ view[:3, :3] @ rotations(quats) * scales[:, None, :]
    sharp = axes @ axes.transpose(0, 2, 1)
    covariance = sharp + splats.blur * np.eye(2)
    if splats.antialiased:
        opacity = opacity * np.sqrt(np.maximum(0, np.linalg.det(sharp) / np.linalg.det(covariance)))
    rays = means - np.linalg.inv(view)[:3, 3]
    rays /= np.maximum(np.linalg.norm(rays, axis=1, keepdims=True), 1e-300)
    colour = np.maximum(0, 0.5 + np.einsum("nk,nkc->nc", harmonics(rays, splats.sh_degree), sh))
    centre = on_plane @ camera.K[:2, :2].T + camera.K[:2, 2]
    return Footprints(centre, covariance, opacity, colour, points[kept, 2])


def blend(footprints, width, height, background=(0, 0, 0), host_depth=None):
    """Front to back. host_depth is (H, W) camera-space z. background=None gives straight colour."""
    sums, clear = np.zeros((height, width, 4)), np.ones((height, width))
    rows, columns = np.arange(height)[:, None] + 0.5, np.arange(width) + 0.5
    for index in np.argsort(footprints.depth, kind="stable"):
        (x, y), ((xx, xy), (_, yy)), opacity, colour, depth = (field[index] for field in footprints)
        determinant = xx * yy - xy * xy
        if opacity < LEAST_ALPHA or determinant <= 0:
            continue
        reach = 2 * math.log(opacity / LEAST_ALPHA)  # the squared distance at which alpha is dropped
        box = _span(y, math.sqrt(reach * yy), height), _span(x, math.sqrt(reach * xx), width)
        dx, dy = columns[box[1]] - x, rows[box[0]] - y
        distance = (yy * dx * dx - 2 * xy * dx * dy + xx * dy * dy) / determinant
        alpha = np.minimum(MOST_ALPHA, opacity * np.exp(-distance / 2))
        alpha[alpha < LEAST_ALPHA] = 0
        if host_depth is not None:
            alpha[host_depth[box] < depth] = 0
        sums[box] += (alpha * clear[box])[..., None] * [*colour, depth]
        clear[box] *= 1 - alpha
    straight = sums / np.where(clear < 1, 1 - clear, 1)[..., None]
    colour = straight[..., :3] if background is None else sums[..., :3] + clear[..., None] * background
    return Picture(np.clip(colour, 0, 1), 1 - clear, straight[..., 3])


def _span(centre, radius, size):
    return slice(*(int(min(max(end, 0), size)) for end in (centre - radius, centre + radius + 1)))


def render(splats, camera, background=(0, 0, 0), host_depth=None):
    """The picture of one Splats, or of a list of (splats, transform) sorted together."""
    parts = splats if isinstance(splats, list) else [(splats, None)]
    projected = [project(part, camera, transform) for part, transform in parts]
    footprints = Footprints(*map(np.concatenate, zip(*projected, strict=True)))
    return blend(footprints, camera.width, camera.height, background, host_depth)
