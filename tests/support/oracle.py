"""A plain renderer in float64, one splat at a time: the definition of a correct image.

It shares no code with splatview, and reads only the arrays and fields of splats and cameras.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.polynomial import Legendre

MIN_ALPHA, MAX_ALPHA = 1 / 255, 0.999
MARGIN = 0.15  # of the image's size, on each side, within which a perspective Jacobian is exact
MAX_SIGMAS = 3.34  # A hit is kept within this many standard deviations of its splat's depth.


class Picture(NamedTuple):
    """Every output of a frame."""

    colour: np.ndarray  # (H, W, 3) over the background, clipped to 0..1
    alpha: np.ndarray  # (H, W)
    depth: np.ndarray  # (H, W) expected depth; 0 where nothing was drawn
    median: np.ndarray  # (H, W) the depth of the surface splat's hit, or 0
    instance: np.ndarray  # (H, W) its part's number, or -1
    index: np.ndarray  # (H, W) its row there, or -1
    normals: np.ndarray  # (H, W, 3)


class Footprints(NamedTuple):
    """The splats that a camera may show. Through a wide lens, their centres and covariances are unused."""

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
    """Return the Jacobian of `distorted`. The complex-step derivative is exact to rounding."""
    return np.stack([distorted(plane + 1e-20j * axis, camera).imag / 1e-20 for axis in np.eye(2)], axis=-1)


def is_wide(camera):
    """Return whether no trainer draws such a view, so that every splat is traced."""
    if camera.projection not in ("perspective", "fisheye"):
        return camera.projection != "orthographic"
    (cx, cy), focal = camera.K[:2, 2], np.diag(camera.K)[:2]
    edges = np.array([[0, cy], [camera.width, cy], [cx, 0], [cx, camera.height]])
    plane = undistorted((edges - (cx, cy)) / focal, camera)[[0, 1, 2, 3], [0, 0, 1, 1]]
    left, right, top, bottom = np.degrees(plane if camera.projection == "fisheye" else np.arctan(plane))
    return max(right - left, bottom - top) > (180.001 if camera.projection == "fisheye" else 135.001)


def depth_is_range(camera):
    return camera.projection != "perspective" and is_wide(camera)


def undistorted(wanted, camera):
    """Invert `distorted` by Newton's method."""
    plane = wanted
    for _ in range(20 if any(camera.distortion) else 0):
        missed = (wanted - distorted(plane, camera))[..., None]
        plane = plane + np.linalg.solve(distortion_jacobian(plane, camera), missed)[..., 0]
    return plane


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
    """Return each pixel's origin, and its step for a unit of depth, in camera space. Each is (H, W, 3)."""
    pixels = np.dstack(np.meshgrid(np.arange(camera.width), np.arange(camera.height))) + 0.5
    u, v = np.moveaxis(undistorted((pixels - camera.K[:2, 2]) / np.diag(camera.K)[:2], camera), -1, 0)
    zeros, ones = np.zeros_like(u), np.ones_like(u)
    if camera.projection == "orthographic":
        return np.dstack([u, v, zeros]), np.dstack([zeros, zeros, ones])
    if camera.projection == "perspective":
        steps = np.dstack([u, v, ones])
    elif camera.projection == "equirectangular":
        steps = np.dstack([np.cos(v) * np.sin(u), np.sin(v), np.cos(v) * np.cos(u)])
    elif camera.projection == "lidar":
        elevation = np.array(camera.elevations)[:, None] * ones
        steps = np.dstack([np.cos(elevation) * np.cos(u), -np.cos(elevation) * np.sin(u), np.sin(elevation)])
    else:
        angle = np.hypot(u, v) + 1e-30
        steps = np.dstack([u * np.sin(angle) / angle, v * np.sin(angle) / angle, np.cos(angle)])
        steps[angle > (math.pi if is_wide(camera) else 1.57)] = np.nan
        if not is_wide(camera):
            steps /= steps[..., 2:]
    return np.zeros_like(steps), steps


def hit_depths(splat, origins, steps, camera, wide):
    """Return the depth at which each ray passes through one splat's densest part, within its extent."""
    start, along = in_own_axes(splat.point, splat.axes, origins, steps)
    hits = -np.sum(start * along, axis=-1) / np.sum(along * along, axis=-1)
    if wide:
        return np.fmax(hits, camera.near)
    if splat.kernel == "disc" and camera.projection != "orthographic":
        hits = np.where(hits > 0, hits, np.inf)  # The ray passes above the horizon of the disc's plane.
    reach = MAX_SIGMAS * np.linalg.norm(splat.axes[2])
    return np.nan_to_num(hits, nan=splat.depth).clip(
        max(splat.depth - reach, camera.near), splat.depth + reach
    )


def in_own_axes(point, axes, origins, steps):
    """Return the rays' origins and steps in the space where a splat is a unit ball about zero."""
    inverse = np.linalg.inv(axes)
    return (origins - point) @ inverse.T, steps @ inverse.T


def ray_distance(point, axes, origins, directions):
    """3DGUT: the least squared Mahalanobis distance along each ray, from the camera on."""
    start, along = in_own_axes(point, axes, origins, directions)
    reach = -np.sum(start * along, axis=-1) / np.sum(along * along, axis=-1)
    nearest = start + along * (reach if origins.any() else np.maximum(reach, 0))[..., None]
    return np.sum(nearest * nearest, axis=-1)


def disc_distance(point, axes, origins, directions, camera):
    """2DGS: the squared distance where each ray meets the disc, or its low-pass filter's if less."""
    plane = np.broadcast_to(axes[:, :2], (*directions.shape, 2))
    # Solve point + u * first axis + v * second axis = origin + reach * direction.
    matrices = np.concatenate([plane, -directions[..., None]], -1)
    solutions = np.linalg.solve(matrices, (origins - point)[..., None])[..., 0]
    u, v, reach = np.moveaxis(solutions, -1, 0)
    middle = point
    if camera.projection != "orthographic":
        columns = np.column_stack([axes[:, :2], point])
        outline = columns @ np.diag([1, 1, -1]) @ columns.T
        middle = outline[2] / outline[2, 2] if -outline[2, 2] > 0.01 * point[2] ** 2 else point
        u = np.where(reach > 0, u, np.inf)
    x, y = lens(middle[None], camera)[0][0] * np.diag(camera.K)[:2] + camera.K[:2, 2]
    on_screen = (np.arange(camera.width) + 0.5 - x) ** 2 + (np.arange(camera.height)[:, None] + 0.5 - y) ** 2
    return np.fmin(u * u + v * v, 2 * on_screen)


def project(splats, camera, transform=None, tint=(1, 1, 1, 1), instance=0):
    """The footprints of the splats between near and far. transform is 4x4 object-to-world."""
    view = camera.view if transform is None else camera.view @ transform
    points = (splats.means.astype(float) + splats.origin) @ view[:3, :3].T + view[:3, 3]
    depth = np.linalg.norm(points, axis=1) if depth_is_range(camera) else points[:, 2]
    kept = (camera.near <= depth) & (depth <= camera.far)
    quats, scales, opacity, sh = (
        getattr(splats, name)[kept].astype(float) for name in ("quats", "scales", "opacities", "sh")
    )
    points, opacity = points[kept], np.minimum(opacity * tint[3], 1)
    if is_wide(camera):
        on_plane, jacobian = points[:, :2], np.tile(np.eye(2, 3), (len(points), 1, 1))
    else:
        on_plane, jacobian = lens(points, camera)
    if splats.kernel == "disc":  # It gets just enough thickness to have an inverse.
        scales[:, 2] = 1e-7 * scales[:, :2].min(axis=1)
    axes = view[:3, :3] @ rotations(quats) * scales[:, None, :]
    flattened = camera.K[:2, :2] @ jacobian @ axes
    sharp = flattened @ flattened.transpose(0, 2, 1)
    covariance = sharp + splats.blur * np.eye(2)
    if splats.antialiased and splats.kernel == "ellipse" and not is_wide(camera):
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
    kernel = np.full(len(points), "ray" if is_wide(camera) else splats.kernel)
    return Footprints(
        centre, covariance, opacity, colour * tint[:3], depth[kept], kernel, points, axes, normal, ids
    )


def blend(footprints, camera, background=(0, 0, 0), host_depth=None, order="auto"):
    """Blend front to back. host_depth is (H, W) depths. background=None gives straight colour."""
    width, height = camera.width, camera.height
    # A pixel's sums are three of colour, one of depth, and three of the normal.
    sums, transmittance = np.zeros((height, width, 7)), np.ones((height, width))
    surface = np.full((height, width), -1)
    rows, columns = np.arange(height)[:, None] + 0.5, np.arange(width) + 0.5
    traced, wide, median = rays(camera), is_wide(camera), np.zeros((height, width))
    keys = np.linalg.norm(footprints.point, axis=1) if order == "distance" else footprints.depth
    for index in np.argsort(keys, kind="stable"):
        splat = Footprints(*(field[index] for field in footprints))
        (x, y), ((xx, xy), (_, yy)) = splat.centre, splat.covariance
        determinant, box = xx * yy - xy * xy, np.s_[:, :]
        if splat.opacity < MIN_ALPHA or (determinant <= 0 and splat.kernel == "ellipse"):
            continue
        if splat.kernel == "ellipse":
            reach = 2 * math.log(splat.opacity / MIN_ALPHA)  # the squared distance at which alpha is dropped
            box = _span(y, math.sqrt(reach * yy), height), _span(x, math.sqrt(reach * xx), width)
            dx, dy = columns[box[1]] - x, rows[box[0]] - y
            distance = (yy * dx * dx - 2 * xy * dx * dy + xx * dy * dy) / determinant
        elif splat.kernel == "ray":
            distance = ray_distance(splat.point, splat.axes, *traced)
        else:
            distance = disc_distance(splat.point, splat.axes, *traced, camera)
        alpha = np.minimum(MAX_ALPHA, splat.opacity * np.exp(-distance / 2))
        alpha[~(alpha >= MIN_ALPHA)] = 0
        if host_depth is not None:
            alpha[host_depth[box] < splat.depth] = 0
        weights = alpha * transmittance[box]
        sums[box] += weights[..., None] * [*splat.colour, 0, *splat.normal]
        if splat.kernel == "ellipse":
            sums[box][..., 3] += weights * splat.depth
        else:
            sums[..., 3] += weights * hit_depths(splat, *traced, camera, wide)
        is_surface = (transmittance[box] > 0.5) & (transmittance[box] * (1 - alpha) <= 0.5)
        surface[box][is_surface] = index
        if is_surface.any() and splat.axes.shape == (
            3,
            3,
        ):  # Footprints that a test made without axes have no hit.
            solid = splat._replace(axes=_thickened(splat.axes))
            median[box][is_surface] = hit_depths(solid, *(r[box][is_surface] for r in traced), camera, wide)
        transmittance[box] *= 1 - alpha
    straight = sums / np.where(transmittance < 1, 1 - transmittance, 1)[..., None]
    colour = (
        straight[..., :3] if background is None else sums[..., :3] + transmittance[..., None] * background
    )
    normals = sums[..., 4:] / np.maximum(np.linalg.norm(sums[..., 4:], axis=-1, keepdims=True), 1e-300)
    ids = np.vstack([footprints.ids, [-1, -1]])[surface]
    return Picture(
        np.clip(colour, 0, 1), 1 - transmittance, straight[..., 3], median, ids[..., 0], ids[..., 1], normals
    )


def _thickened(axes):
    """Return axes of which none is so short that they have no inverse."""
    left, lengths, right = np.linalg.svd(axes)
    return left * np.maximum(lengths, 1e-9 * lengths[0] + 1e-30) @ right


def _span(centre, radius, size):
    return slice(*(int(min(max(end, 0), size)) for end in (centre - radius, centre + radius + 1)))


def render(splats, camera, background=(0, 0, 0), host_depth=None, order="auto"):
    """The picture of one Splats, or of a list of (splats, transform[, tint]) sorted together."""
    parts = splats if isinstance(splats, list) else [(splats, None)]
    projected = [project(part, camera, *rest, instance=number) for number, (part, *rest) in enumerate(parts)]
    return blend(
        Footprints(*map(np.concatenate, zip(*projected, strict=True))), camera, background, host_depth, order
    )
