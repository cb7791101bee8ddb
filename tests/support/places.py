"""Generated rooms, skies, streets and necks, in metres with Z up: rows of x, y, z, r, g, b and size."""

import numpy as np

import splatview as sv

WHITE, GREY, BROWN, RED, GREEN, BLUE = (
    (0.9, 0.85, 0.8), (0.4, 0.4, 0.4), (0.6, 0.4, 0.2), (0.9, 0.2, 0.2), (0.1, 0.9, 0.1), (0.4, 0.6, 1)
)  # fmt: skip


def painted(means, colour, size):
    """Return rows for these points, with a faint chequer pattern on their colour."""
    checks = 0.8 + 0.2 * (np.floor(means + 0.37).sum(axis=1, keepdims=True) % 2)
    return np.column_stack([means, checks * colour, np.full(len(means), size)])


def sheet(random, low, high, colour, density):
    """A rectangle between two corners that share one coordinate."""
    count = int(density * np.prod(np.sort(np.subtract(high, low))[1:])) + 1
    means = random.uniform(low, high, (count, 3)) + random.normal(0, 0.015, (count, 3))
    return painted(means, colour, 0.6 / np.sqrt(density))


def box(random, low, high, colour, density, without=()):
    """Return the faces of a box, except those that `without` names, such as "+z"."""
    faces = []
    for axis, name in enumerate("xyz"):
        for sign, side in ("-", low), ("+", high):
            corners = np.array([low, high], float)
            corners[:, axis] = side[axis]
            if sign + name not in without:
                faces.append(sheet(random, *corners, np.multiply(colour, 0.7 + 0.15 * axis), density))
    return np.vstack(faces)


def shell(random, count, radius, colour=RED, centre=(0, 0, 0), dome=False):
    directions = random.normal(size=(count, 3))
    directions /= np.linalg.norm(directions, axis=1, keepdims=True)
    if dome:
        directions[:, 2] = abs(directions[:, 2])
    return painted(directions * radius + centre, colour, 2 * np.mean(radius) / np.sqrt(count))


def room(random, size=(7, 5, 2.7), furniture=4, without=(), statue=0):
    parts = [box(random, (0, 0, 0), size, WHITE, 4000 / np.prod(size[:2]) / 4, without)]
    for _ in range(furniture):
        extent = random.uniform(0.4, 1.1, 3)
        corner = np.append(random.uniform(0.1, size[:2] - extent[:2] - 0.1), 0)
        parts.append(box(random, corner, corner + extent, random.uniform(0.2, 1, 3), 150, ["-z"]))
    if statue:
        parts.append(shell(random, statue, 0.4, centre=(size[0] / 2, size[1] / 2, 0.6)))
    return np.vstack(parts)


def l_shaped_room(random):
    wings = room(random, (9, 3.5, 2.7), 3), room(random, (3.5, 9, 2.7), 3)
    shared = [(wing[:, :2] < 3.6).all(axis=1) for wing in wings]
    inner_walls = [shared[0] & (wings[0][:, 1] > 3.4), shared[1] & (wings[1][:, 0] > 3.4)]
    return np.vstack([wing[~wall] for wing, wall in zip(wings, inner_walls, strict=True)])


def street(random, length=80, width=12, houses=True, bend=0.0):
    parts = [sheet(random, (0, -width / 2, 0), (length, width / 2, 0), GREY, 3000 / length / width)]
    for x in np.arange(0, length, 8):
        for y in -width / 2, width / 2:
            colour = random.uniform(0.3, 1, 3)
            if houses:
                parts.append(sheet(random, (x, y, 0), (x + 8, y, random.uniform(6, 14)), colour, 3))
            else:
                parts.append(shell(random, 120, 1.5, GREEN, (x + 4, 0.85 * y, 4)))
            if random.random() < 0.5:
                parts.append(box(random, (x, 0.6 * y - 1, 0), (x + 4, 0.6 * y + 1, 1.5), colour, 6, ["-z"]))
    rows = np.vstack(parts)
    rows[:, 1] += bend * length * (2 * rows[:, 0] / length - 1) ** 2
    return rows


def lawn(random, radius, count):
    distances, angles = radius * np.sqrt(random.random(count)), random.uniform(0, 2 * np.pi, count)
    means = np.column_stack([distances * np.cos(angles), distances * np.sin(angles), np.zeros(count)])
    return painted(means + random.normal(0, 0.02, (count, 3)), (0.3, 0.5, 0.2), 1.2 * radius / np.sqrt(count))


def statue(random, count=3000):
    """Return a statue that fits a ball of radius 1.2 about (0, 0, 1)."""
    body = shell(random, count * 3 // 4, np.array([0.7, 0.5, 0.8]), RED, (0, 0, 0.8))
    return np.vstack([body, shell(random, count // 4, 0.3, BROWN, (0.1, 0, 1.85))])


def neck(random, count, length, curl=0.0, way=(0, 0, 1)):
    """Return a thin line of splats from the statue's middle outwards. The last row is its tip."""
    along = np.linspace(0, 1, count)[:, None]
    means = (0, 0, 1) + length * (along * way + curl * along**2 * (1, 0, 0))
    rows = painted(means + random.normal(0, 0.03, (count, 3)), WHITE, max(0.04, length / count))
    rows[-max(1, count // 20) :, 3:6] = GREEN
    return rows


def floaters(random, rows, share=0.02):
    """Return the rows, with strays added among them and far beyond them."""
    count, spread = int(share * len(rows)), rows[:, :3].std(axis=0).max()
    offsets = random.normal(size=(count, 3)) * spread * 10 ** random.uniform(0, 2, (count, 1))
    return np.vstack([painted(rows[:, :3].mean(axis=0) + offsets, GREY, rows[:, 6].min()), rows])


def as_splats(rows, matrix=None, **settings):
    """Return rows as round, opaque Splats. A 3x3 `matrix` turns and scales them."""
    matrix = np.eye(3) if matrix is None else matrix
    scales = rows[:, 6:].repeat(3, axis=1) * np.linalg.norm(matrix, 2)
    ones = np.ones((len(rows), 4))
    return sv.Splats.from_colors(rows[:, :3] @ matrix.T, ones, scales, ones[:, 0], rows[:, 3:6], **settings)


def walked_garden(random, floaters=7):
    """Return a garden as a trainer leaves it. Its splats are flat, and grow with the distance from its path.

    The path runs along X from -30 to 30 on uneven ground, between bushes and in a cloud of floaters whose
    spread is given.
    """
    count = 14_000
    x, y = random.uniform(-30, 30, count), random.laplace(0, 3, count)
    ground = np.column_stack([x, y, 0.3 * np.sin(x / 4) + 0.1 * np.abs(y) * np.sin(x)])
    ground_normals = random.normal((0, 0, 1), 0.1, (count, 3))
    sides = random.choice([-1, 1], 40)
    stems = np.column_stack([np.linspace(-30, 30, 40), sides * random.uniform(3, 6, 40), np.ones(40)])
    outwards = random.normal(size=(count, 3))
    outwards /= np.linalg.norm(outwards, axis=1, keepdims=True)
    bushes = stems[random.integers(40, size=count)] + outwards * (1.3, 1.3, 1)
    outer = random.normal((0, 0, 4), (25, floaters, floaters), (3000, 3))
    strays = outer[np.hypot(outer[:, 1], outer[:, 2]) > 7]

    means = np.vstack([ground, bushes, strays])
    normals = np.vstack([ground_normals, outwards, random.normal(size=strays.shape)])
    normals /= np.linalg.norm(normals, axis=1, keepdims=True)
    quats = np.column_stack([1 + normals[:, 2], -normals[:, 1], normals[:, 0], 0 * means[:, 0]])
    from_path = np.linalg.norm(means - np.clip(means, (-30, 0, 1.5), (30, 0, 1.5)), axis=1)
    scales = np.outer(0.05 + 0.008 * from_path**1.7, (1, 1, 0.1))
    order = random.permutation(len(means))
    return sv.Splats.from_colors(means, quats, scales, np.ones(len(means)), random.random(means.shape))[order]
