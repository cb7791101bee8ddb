"""The maths of the three kernels in Python. `shaders/kernels/` has the same for the GPU.

These are plain functions of components, which use only arithmetic and a few of NumPy's functions. So the
same code runs on arrays under NumPy, and on vector registers when `cpu/` compiles it. A vector is a tuple of
three components, and all values of one call broadcast together.

A *falloff* is half the squared Mahalanobis distance, times log2(e). So alpha is `opacity * 2**-falloff`.
"""

from typing import Any, NamedTuple

import numpy as np

Values = Any  # A number, an array, or the lanes of a vector register.
Vector = tuple[Values, Values, Values]
Axes = tuple[Vector, Vector, Vector]  # A Gaussian's three axes in camera space, each as long as its scale.

MIN_ALPHA = 1 / 255  # A splat does not show where its alpha is less.
MAX_ALPHA = 0.999
HALF_LOG2_E = 0.7213475204444817  # The falloff at one standard deviation.
MAX_FINITE = 1e30  # Anything beyond this counts as infinite. It leaves room for float32 arithmetic.
MAX_SIGMAS = 3.34  # An opaque splat fades below MIN_ALPHA at this many standard deviations.
MIN_TRACED_BLUR = 1e-10  # This only keeps a flat splat from dividing by zero.
LOW_PASS_FACTOR = (2 * HALF_LOG2_E) ** 0.5  # A disc's low-pass filter has a variance of half a square pixel.


class Ellipse(NamedTuple):
    """A 2D Gaussian on the screen, whose falloff is u² + v².

    At an offset (x, y) from the centre, u is `u_per_x * x + u_per_y * y`, and v is `v_per_y * y`. Unlike the
    conic itself, these factors of it keep their precision for long, thin splats.
    """

    x: Values
    y: Values
    u_per_x: Values
    u_per_y: Values
    v_per_y: Values


class Trace(NamedTuple):
    """A 3D Gaussian as rays meet it, with no flattening.

    With u, v and w as the dot products of a ray's direction with the three vectors, and f = u² + v², the
    least falloff along the ray is `f / (w² + bend * f)`. It lies at `dot(hit, direction) / (w² + bend * f)`
    times the direction. `bend` comes from the Gaussian's thickness, so it is zero for a disc. Where rays are
    parallel, the point (x, y, 1) through which a ray passes stands in for its direction.
    """

    u: Vector
    v: Vector
    w: Vector
    bend: Values
    hit: Vector


def dot(a: Vector, b: Vector) -> Values:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


def cross(a: Vector, b: Vector) -> Vector:
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]


def scaled(a: Vector, factor: Values) -> Vector:
    return a[0] * factor, a[1] * factor, a[2] * factor


def plus_scaled(a: Vector, b: Vector, factor: Values) -> Vector:
    return a[0] + b[0] * factor, a[1] + b[1] * factor, a[2] + b[2] * factor


def dots(rows: Axes, vector: Vector) -> Vector:
    """Multiply a matrix, which is given by its rows, with a vector."""
    return dot(rows[0], vector), dot(rows[1], vector), dot(rows[2], vector)


def normalised(a: Vector) -> Vector:
    """Return a unit vector. It neither overflows nor underflows, and it leaves a zero vector zero."""
    largest = np.maximum(np.maximum(np.abs(a[0]), np.abs(a[1])), np.maximum(np.abs(a[2]), 1 / MAX_FINITE))
    a = scaled(a, 1.0 / largest)
    return scaled(a, 1.0 / np.sqrt(np.maximum(dot(a, a), 1 / MAX_FINITE)))


def flatten(x: Values, y: Values, x_row: Vector, y_row: Vector, blur: Values) -> tuple[Ellipse, Values]:
    """Return the ellipse of 3DGS (Kerbl et al., 2023), centred on the pixel (x, y).

    Its covariance is A Aᵀ + blur I, where the rows of A say how far each of the Gaussian's axes moves a
    point in x and in y. The second result is the opacity compensation of Mip-Splatting (Yu et al., 2024).
    """
    inverse_height = 1.0 / np.sqrt(dot(y_row, y_row) + blur)
    # Both determinants are divided by the variance in y. They come from a cross product, so nothing cancels.
    y_unit = scaled(y_row, inverse_height)
    normal = cross(x_row, y_unit)
    sharp_determinant = dot(normal, normal)
    variance_ratio = (dot(x_row, x_row) + blur) * inverse_height * inverse_height
    determinant = sharp_determinant + blur * (variance_ratio + dot(y_unit, y_unit))

    u_per_x = np.sqrt(HALF_LOG2_E / determinant)
    u_per_y = -u_per_x * dot(x_row, y_unit) * inverse_height
    ellipse = Ellipse(x, y, u_per_x, u_per_y, HALF_LOG2_E**0.5 * inverse_height)
    return ellipse, np.sqrt(sharp_determinant / determinant)


def ellipse_falloff(ellipse: Ellipse, x: Values, y: Values) -> Values:
    """Return the falloff at the point (x, y), in pixels."""
    right, down = x - ellipse.x, y - ellipse.y
    u = ellipse.u_per_x * right + ellipse.u_per_y * down
    v = ellipse.v_per_y * down
    return u * u + v * v


def trace(centre: Vector, axes: Axes, focal: Values, has_parallel_rays: bool) -> Trace:
    """Prepare a Gaussian for the kernels of 3DGUT (Wu et al., 2025) and of 2DGS (Huang et al., 2024).

    It is flattened in the image of a pinhole that looks straight at its centre, so this works through any
    lens and in any direction. `focal` is that pinhole's focal length in pixels.
    """
    zero = 0.0 * focal  # Unlike a literal, it has the shape and the type of the other values.
    if has_parallel_rays:
        distance = zero + 1.0
        right, down, ahead = (focal, zero, zero), (zero, focal, zero), (zero, zero, distance)
    else:
        ahead = normalised(centre)
        distance = dot(centre, ahead)
        right, down = _perpendiculars(ahead)
        right, down = scaled(right, focal), scaled(down, focal)

    # x and y say how far each axis moves a point in that image, and z how much it changes its distance.
    x = scaled(dots(axes, right), 1.0 / distance)
    y = scaled(dots(axes, down), 1.0 / distance)
    z = scaled(dots(axes, ahead), 1.0 / distance)
    ellipse, _ = flatten(zero, zero, x, y, zero + MIN_TRACED_BLUR)
    inverse_area = ellipse.u_per_x * ellipse.v_per_y / HALF_LOG2_E
    normal = scaled(cross(x, y), inverse_area)
    tilt_x = dot(scaled(cross(y, z), inverse_area), normal)
    tilt_y = dot(scaled(cross(z, x), inverse_area), normal)

    if has_parallel_rays:
        right, down = (focal, zero, -focal * centre[0]), (zero, focal, -focal * centre[1])
    cosine, sine, across, along = _principal_axes(ellipse)
    u = plus_scaled(scaled(right, across * cosine), down, across * sine)
    v = plus_scaled(scaled(down, along * cosine), right, -along * sine)
    tilt = plus_scaled(scaled(right, tilt_x), down, tilt_y)
    if has_parallel_rays:
        return Trace(u, v, ahead, zero, (-tilt[0], -tilt[1], centre[2] - tilt[2]))
    w = plus_scaled(tilt, ahead, zero + 1.0)
    thickness = dot(z, normal)
    return Trace(u, v, w, thickness * thickness / HALF_LOG2_E, scaled(w, distance))


def _principal_axes(ellipse: Ellipse) -> tuple[Values, Values, Values, Values]:
    """Return the direction of an ellipse's short axis, and the factors for a step along each of its axes.

    The falloff is the same in these axes, and the box that they give is the tightest.
    """
    _, _, u_per_x, u_per_y, v_per_y = ellipse
    difference = u_per_x * u_per_x - u_per_y * u_per_y - v_per_y * v_per_y
    cosine, sine, zero = normalised((difference, 2.0 * u_per_x * u_per_y, 0.0 * u_per_x))
    # That is twice the angle. Of the two formulas for half of it, take the one in which nothing cancels.
    halved = np.where(cosine >= 0.0, 1.0 + cosine, sine), np.where(cosine >= 0.0, sine, 1.0 - cosine), zero
    cosine, sine, _ = normalised(halved)
    across = np.sqrt(ellipse_falloff(Ellipse(zero, zero, u_per_x, u_per_y, v_per_y), cosine, sine))
    return cosine, sine, across, u_per_x * v_per_y / across


def _perpendiculars(unit: Vector) -> tuple[Vector, Vector]:
    """Return two unit vectors at right angles to this one and to each other (Duff et al., 2017)."""
    x, y, z = unit
    sign = np.where(z < 0.0, -1.0, 1.0)
    factor = -1.0 / (sign + z)
    shared = x * y * factor
    return (1.0 + sign * x * x * factor, sign * shared, -sign * x), (shared, sign + y * y * factor, -y)


def along_ray(traced: Trace, ray: Vector) -> tuple[Values, Values]:
    """Return the least falloff along a ray, and how many times its direction it takes to get there.

    A direction of zero stands for a pixel that has no ray, and gives a falloff at which nothing shows.
    """
    u, v = dot(traced.u, ray), dot(traced.v, ray)
    # The last term keeps the ray that points straight away from the centre from seeing it.
    flat = np.minimum(u * u + v * v + 1e-20 * dot(ray, ray), MAX_FINITE)
    # Where w is negative, the densest point lies behind the camera, so the ray's start takes its place.
    w = np.maximum(dot(traced.w, ray), 0.0)
    inverse = 1.0 / (w * w + traced.bend * flat + 1 / MAX_FINITE)
    # A ray that misses the plane of a disc comes nearest to it at infinity.
    distance = np.where(w + traced.bend > 0.0, dot(traced.hit, ray) * inverse, MAX_FINITE)
    return (flat + 1e-27) * inverse, distance


def hit_bounds(depth: Values, axes: Axes, near: float, is_wide: bool) -> tuple[Values, Values]:
    """Return the least and the greatest depth that a hit on a splat may have.

    A blurred splat also shows at pixels whose rays pass it by, and may meet its plane far away. So a hit is
    kept within the splat's own depths. Through a wide lens there is no blur.
    """
    depths = axes[0][2], axes[1][2], axes[2][2]
    reach = np.minimum(MAX_SIGMAS * np.sqrt(dot(depths, depths)), MAX_FINITE)
    if is_wide:
        reach = 0.0 * reach + MAX_FINITE
    return np.maximum(depth - reach, near), depth + reach


def outline_centre(centre: Vector, axes: Axes) -> Vector:
    """Return the point on which 2DGS centres its low-pass filter: the middle of a disc's outline."""
    depths = scaled((axes[0][2], axes[1][2], axes[2][2]), 1.0 / centre[2])
    # A disc that reaches the camera's plane has no closed outline.
    shifts = scaled(depths, np.where(dot(depths, depths) < 0.99, -1.0, 0.0))
    return plus_scaled(plus_scaled(centre, axes[0], shifts[0]), axes[1], shifts[1])


def low_pass(x: Values, y: Values) -> Ellipse:
    """Return the small round Gaussian that is a lower bound on a disc, so that it still shows edge-on."""
    zero = 0.0 * x
    return Ellipse(x, y, zero + LOW_PASS_FACTOR, zero, zero + LOW_PASS_FACTOR)
