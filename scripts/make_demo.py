"""Make the demo scene, a cherry tree on a floating island: python scripts/make_demo.py [OUT.splat]

Everything comes from one seed. demo_scene/ has the basic shapes, the things built of them, and the light.
"""

import argparse
from pathlib import Path

import numpy as np
from demo_scene import island, light, shrine, tree
from demo_scene.shapes import Array, Cloud, joined
from pyrr import quaternion

from splatview.common.files import whole_file
from splatview.io.scenes.splat import ROW

SEED = 11
TO_FILE_AXES = np.diag([1.0, -1.0, -1.0])  # built with +Y up; .splat files have -Y up


def build() -> tuple[Cloud, Array]:
    """Return the scene, and the lit colour of each splat."""
    random = np.random.default_rng(SEED)
    cloud = joined([*island.parts(random), *shrine.parts(random), *tree.parts(random)])
    return cloud, light.bake(cloud, shrine.lamps())


def encode(cloud: Cloud, colors: Array) -> bytes:
    """Return the bytes of a .splat file."""
    rotations, scales, _ = np.linalg.svd(TO_FILE_AXES @ cloud.spread)
    rotations *= np.linalg.det(rotations)[:, None, None]  # a mirror is no rotation
    xyzw = np.array([quaternion.create_from_matrix(rotation) for rotation in rotations])
    records = np.zeros(len(colors), ROW)
    records["mean"], records["scale"] = cloud.position @ TO_FILE_AXES, scales
    records["color"] = np.rint(255 * np.column_stack([colors, cloud.opacity]).clip(0, 1))
    records["quat"] = np.rint(128 + 127 * xyzw[:, [3, 0, 1, 2]])
    return records.tobytes()


def main() -> None:
    parser = argparse.ArgumentParser(description="Make the demo scene.")
    parser.add_argument("output", nargs="?", default=Path(__file__).parent.parent / "assets/demo.splat")
    output, data = parser.parse_args().output, encode(*build())
    with whole_file(output) as file:
        file.write(data)
    print(f"wrote {len(data) // ROW.itemsize:,} splats, {len(data):,} bytes, to {output}")


if __name__ == "__main__":
    main()
