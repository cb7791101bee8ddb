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
    median: np.ndarray  # (H, W) the surface splat's depth, or 0
    instance: np.ndarray  # (H, W) its part's number, or -1
    index: np.ndarray  # (H, W) its row there, or -1
    normals: np.ndarray  # (H, W, 3)


class Footprints(NamedTuple):
    centre: np.ndarray  # (N, 2) in pixels
    covariance: np.ndarray  # (N, 2, 2) in square pixels, with the blur
    opacity: np.ndarray
    colour: np.ndarray
    depth: np.ndarray
    kernel: np.ndarray
    point: np.ndarray  # (N, 3) in camera space
    axes: np.ndarray  # (N, 3, 3) in camera space, as columns, each as long as its scale
    normal: np.ndarray
    ids: np.ndarray  # (N, 2) instance and row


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


def distorted(plane, camera):
    """OpenCV's model, on the image plane of focal length 1."""
    k = [*camera.distortion, *[0] * 8]
    x, y = plane[..., 0], plane[..., 1]
    s = x * x + y * y
    if camera.projection == "fisheye":
        return plane * (1 + k[0] * s + k[1] * s**2 + k[2] * s**3 + k[3] * s**4)[..., None]
    gain = (1 + k[0] * s + k[1] * s**2 + k[4] * s**3) / (1 + k[5] * s + k[6] * s**2 + k[7] * s**3)
    skewed = 2 * k[2] * x * y + k[3] * (s + 2 * x * x), k[2] * (s + 2 * y * y) + 2 * k[3] * x * y
    return plane * gain[..., None] + np.stack(skewed, axis=-1)


def distortion_jacobian(plane, camera):
    return np.stack([distorted(plane + 1e-20j * axis, camera).imag / 1e-20 for axis in np.eye(2)], axis=-1)


def lens(points, camera):
    """Camera-space points on the image plane of focal length 1 (N, 2), and that map's Jacobian (N, 2, 3)."""
    xy, z = points[:, :2], points[:, 2:]
    flat = np.tile(np.eye(2, 3), (len(points), 1, 1))
    if camera.projection == "orthographic":
        return xy, flat
    if camera.projection == "perspective":
        size, focal, centre = np.array([camera.width, camera.height]), np.diag(camera.K)[:2], camera.K[:2, 2]
        low, high = (-MARGIN * size - centre) / focal, ((1 + MARGIN) * size - centre) / focal
        moved = distorted(xy / z, camera)
        within = np.clip(moved, low, high)
        slope = xy / z * np.divide(within, moved, out=np.ones_like(moved), where=within != moved)
        flat[:, :, 2] = -slope
        return moved, distortion_jacobian(slope, camera) @ flat / z[:, :, None]
    radius = np.maximum(np.linalg.norm(xy, axis=1, keepdims=True), 1e-12 * z)
    angle, outward, squared = np.arctan2(radius, z), xy / radius, radius**2 + z**2
    radial = outward[:, :, None] * outward[:, None, :]
    flat[:, :, :2] = radial * (z / squared)[:, :, None] + (np.eye(2) - radial) * (angle / radius)[:, :, None]
    flat[:, :, 2] = -xy / squared
    return distorted(outward * angle, camera), distortion_jacobian(outward * angle, camera) @ flat


def rays(camera):
    """Each pixel's origin and direction in camera space, (H, W, 3) each."""
    pixels = np.dstack(np.meshgrid(np.arange(camera.width), np.arange(camera.height))) + 0.5
    plane = wanted = (pixels - camera.K[:2, 2]) / np.diag(camera.K)[:2]
    for _ in range(20 * any(camera.distortion)):
        missed = (wanted - distorted(plane, camera))[..., None]
        plane = plane + np.linalg.solve(distortion_jacobian(plane, camera), missed)[..., 0]
    if camera.projection == "fisheye":
        angle = np.linalg.norm(plane, axis=-1, keepdims=True) + 1e-30
        plane = plane * np.where(angle < 1.57, np.tan(angle) / angle, np.nan)
    sideways = np.dstack([plane, np.zeros(plane.shape[:2])])
    ahead = np.broadcast_to([0, 0, 1.0], sideways.shape)
    return (sideways, ahead) if camera.projection == "orthographic" else (0 * ahead, sideways + ahead)


def ray_distance(point, axes, origins, directions):
    """3DGUT: the least squared Mahalanobis distance along each ray, from the camera on."""
    start, along = (
        np.linalg.solve(axes, v.reshape(-1, 3).T).T.reshape(v.shape) for v in (origins - point, directions)
    )
    reach = -np.sum(start * along, axis=-1) / np.sum(along * along, axis=-1)
    nearest = start + along * (reach if origins.any() else np.maximum(reach, 0))[..., None]
    return np.sum(nearest * nearest, axis=-1)


def disc_distance(point, axes, origins, directions, camera):
    """2DGS: the squared distance where each ray meets the plane, or that of the floor on screen."""
    plane = np.broadcast_to(axes[:, :2], (*directions.shape, 2))
    u, v, reach = np.moveaxis(
        np.linalg.solve(np.concatenate([plane, -directions[..., None]], -1), (origins - point)[..., None])[
            ..., 0
        ],
        -1,
        0,
    )
    middle = point
    if camera.projection != "orthographic":
        columns = np.column_stack([axes[:, :2], point])
        outline = columns @ np.diag([1, 1, -1]) @ columns.T
        middle = outline[2] / outline[2, 2] if -outline[2, 2] > 0.01 * point[2] ** 2 else point
        u = np.where(reach > 0, u, np.inf)
    x, y = lens(middle[None], camera)[0][0] * np.diag(camera.K)[:2] + camera.K[:2, 2]
    floor = (np.arange(camera.width) + 0.5 - x) ** 2 + (np.arange(camera.height)[:, None] + 0.5 - y) ** 2
    return np.fmin(u * u + v * v, 2 * floor)


def project(splats, camera, transform=None, tint=(1, 1, 1, 1), instance=0):
    """The footprints of the splats between near and far. transform is 4x4 object-to-world."""
    view = camera.view if transform is None else camera.view @ transform
    points = (splats.means.astype(float) + splats.origin) @ view[:3, :3].T + view[:3, 3]
    kept = (camera.near <= points[:, 2]) & (points[:, 2] <= camera.far)
    quats, scales, opacity, sh = (
        getattr(splats, name)[kept].astype(float) for name in ("quats", "scales", "opacities", "sh")
    )
    points, opacity = points[kept], np.minimum(opacity * tint[3], 1)
    on_plane, jacobian = lens(points, camera)
    axes = view[:3, :3] @ rotations(quats) * scales[:, None, :]
    flattened = camera.K[:2, :2] @ jacobian @ axes
    sharp = flattened @ flattened.transpose(0, 2, 1)
    covariance = sharp + splats.blur * np.eye(2)
    if splats.antialiased and splats.kernel == "ellipse":
        opacity = opacity * np.sqrt(np.maximum(0, np.linalg.det(sharp) / np.linalg.det(covariance)))
    inverse = np.linalg.inv(view[:3, :3])
    directions = points @ inverse.T
    directions /= np.maximum(np.linalg.norm(directions, axis=1, keepdims=True), 1e-300)
    colour = np.maximum(0, 0.5 + np.einsum("nk,nkc->nc", harmonics(directions, splats.sh_degree), sh))
    shortest = np.full(len(points), 2) if splats.kernel == "disc" else scales.argmin(axis=1)
    normal = rotations(quats)[np.arange(len(points)), :, shortest] @ inverse
    away = np.sum(normal * ([0, 0, 1] if camera.projection == "orthographic" else points), axis=1) > 0
    normal *= np.where(away, -1, 1)[:, None] / np.linalg.norm(normal, axis=1, keepdims=True)
    centre = on_plane @ camera.K[:2, :2].T + camera.K[:2, 2]
    ids = np.column_stack([np.full(len(points), instance), np.flatnonzero(kept)])
    kernel = np.full(len(points), splats.kernel)
    return Footprints(
        centre, covariance, opacity, colour * tint[:3], points[:, 2], kernel, points, axes, normal, ids
    )


def blend(footprints, camera, background=(0, 0, 0), host_depth=None):
    """Front to back. host_depth is (H, W) camera-space z. background=None gives straight colour."""
    width, height = camera.width, camera.height
    sums, clear = np.zeros((height, width, 7)), np.ones((height, width))
    surface = np.full((height, width), -1)
    rows, columns = np.arange(height)[:, None] + 0.5, np.arange(width) + 0.5
    traced = rays(camera) if (footprints.kernel != "ellipse").any() else None
    for index in np.argsort(footprints.depth, kind="stable"):
        splat = Footprints(*(field[index] for field in footprints))
        (x, y), ((xx, xy), (_, yy)) = splat.centre, splat.covariance
        determinant, box = xx * yy - xy * xy, np.s_[:, :]
        if splat.opacity < LEAST_ALPHA or (determinant <= 0 and splat.kernel == "ellipse"):
            continue
        if splat.kernel == "ellipse":
            reach = 2 * math.log(
                splat.opacity / LEAST_ALPHA
            )  # the squared distance at which alpha is dropped
            box = _span(y, math.sqrt(reach * yy), height), _span(x, math.sqrt(reach * xx), width)
            dx, dy = columns[box[1]] - x, rows[box[0]] - y
            distance = (yy * dx * dx - 2 * xy * dx * dy + xx * dy * dy) / determinant
        elif splat.kernel == "ray":
            distance = ray_distance(splat.point, splat.axes, *traced)
        else:
            distance = disc_distance(splat.point, splat.axes, *traced, camera)
        alpha = np.minimum(MOST_ALPHA, splat.opacity * np.exp(-distance / 2))
        alpha[~(alpha >= LEAST_ALPHA)] = 0
        if host_depth is not None:
            alpha[host_depth[box] < splat.depth] = 0
        sums[box] += (alpha * clear[box])[..., None] * [*splat.colour, splat.depth, *splat.normal]
        surface[box][(clear[box] > 0.5) & (clear[box] * (1 - alpha) <= 0.5)] = index
        clear[box] *= 1 - alpha
    straight = sums / np.where(clear < 1, 1 - clear, 1)[..., None]
    colour = straight[..., :3] if background is None else sums[..., :3] + clear[..., None] * background
    normals = sums[..., 4:] / np.maximum(np.linalg.norm(sums[..., 4:], axis=-1, keepdims=True), 1e-300)
    median, ids = np.append(footprints.depth, 0)[surface], np.vstack([footprints.ids, [-1, -1]])[surface]
    return Picture(
        np.clip(colour, 0, 1), 1 - clear, straight[..., 3], median, ids[..., 0], ids[..., 1], normals
    )


def _span(centre, radius, size):
    return slice(*(int(min(max(end, 0), size)) for end in (centre - radius, centre + radius + 1)))


def render(splats, camera, background=(0, 0, 0), host_depth=None):
    """The picture of one Splats, or of a list of (splats, transform[, tint]) sorted together."""
    parts = splats if isinstance(splats, list) else [(splats, None)]
    projected = [project(part, camera, *rest, instance=number) for number, (part, *rest) in enumerate(parts)]
    return blend(
        Footprints(*map(np.concatenate, zip(*projected, strict=True))), camera, background, host_depth
    )
