"""Time a panorama beside gsplat's six cube faces, and a batch of lidar scans, from inside field-9-ground.

python benchmarks/wide_cameras.py SHARED_FOLDER [--no-gsplat] [--tiny]
"""

import argparse
from pathlib import Path

import numpy as np
from harness import Loop, camera_of, gsplat_call, print_table, scene_of, views, wall_ms

import splatview as sv
from splatview.testing import psnr

LIDAR_ELEVATIONS = np.radians(np.linspace(22.5, -22.5, 64))  # Those of an Ouster OS1-64.
ROS_AXES = np.array([[0, -1, 0, 0], [0, 0, -1, 0], [1, 0, 0, 0], [0, 0, 0, 1.0]])  # To a world with -Y up.


def cube_faces(eye: np.ndarray, side: int) -> list[sv.Camera]:
    directions = np.vstack([np.eye(3), -np.eye(3)])
    return [sv.Camera.look_at(eye, eye + way, fov=90, width=side, height=side) for way in directions]


def time_gsplat(splats: sv.Splats, faces: list[sv.Camera]) -> float:
    """Return the milliseconds in which gsplat draws all the faces, and leaves them on the GPU."""
    import torch

    return len(faces) * wall_ms(gsplat_call(splats, *faces), torch.cuda.synchronize, 2 * len(faces))


def psnr_against_quads(renderer: sv.Renderer, camera: sv.Camera, image: np.ndarray) -> float:
    """gsplat has neither camera, so the other rasterizer checks the image, with exact depth order."""
    usual = renderer.method, renderer.depth_bits
    renderer.method, renderer.depth_bits = "quads", 32
    expected = renderer.capture(camera).rgb
    renderer.method, renderer.depth_bits = usual
    return psnr(image, expected)


def time_panorama(renderer: sv.Renderer, eye: np.ndarray, height: int, frames: int) -> list[str]:
    """Return the time of a turning panorama that is left on the GPU, and its PSNR."""
    ahead = eye + np.array([0, 0, 1])
    camera = sv.Camera.look_at(eye, ahead, projection="equirectangular", width=2 * height, height=height)
    loop = Loop(renderer, camera, storage=True)
    milliseconds = wall_ms(loop.turning_frames(), loop.wait, frames)
    print("Milliseconds in each stage of the panorama:", _stage_times(renderer))
    return [f"{milliseconds:.2f} ms", f"{psnr_against_quads(renderer, loop.camera, loop.image()):.1f}"]


def time_lidar(
    renderer: sv.Renderer, eye: np.ndarray, scans: int, columns: int, **outputs: object
) -> list[str]:
    """Return the rate into NumPy of a sensor that moves forward from the eye, and a scan's PSNR in colour."""
    poses = np.tile(ROS_AXES, (scans, 1, 1))
    poses[:, :3, 3] = eye + np.outer(np.linspace(0, 1, scans), (0, 0, 1))
    lidar, views = sv.Camera.lidar(poses[0], LIDAR_ELEVATIONS, columns), np.linalg.inv(poses)
    milliseconds = wall_ms(lambda: renderer.capture_batch(lidar, views, **outputs), lambda: None, 1)
    score = psnr_against_quads(renderer, lidar, renderer.capture_batch(lidar, views, **outputs).rgb[0])
    return [f"{1000 * scans / milliseconds:.0f} scans a second", f"{score:.1f}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shared", type=Path)
    parser.add_argument("--no-gsplat", action="store_true")
    parser.add_argument("--tiny", action="store_true", help="only check that it runs")
    args = parser.parse_args()
    view = views(args.shared)["field-9-ground"]
    splats, eye = scene_of(args.shared, view), camera_of(view).position
    height, frames, scans, columns = 2048, 20, 64, 1024
    if args.tiny:
        splats, height, frames, scans, columns = splats[::2000], 32, 1, 2, 32
    renderer = sv.Renderer(splats)
    print(f"{renderer.adapter}, {renderer.method}, {len(splats):,} splats")

    rows = {f"A panorama of {2 * height}x{height}": time_panorama(renderer, eye, height, frames)}
    if not args.no_gsplat:
        faces = time_gsplat(splats, cube_faces(eye, height // 2))
        rows[f"Six faces of {height // 2}x{height // 2} by gsplat"] = [f"{faces:.2f} ms", ""]
    kinds = {
        "ranges": {"depth": "median"},
        "with ids and normals": {"depth": "median", "ids": True, "normals": True},
    }
    for name, outputs in kinds.items():
        rows[f"{scans} lidar scans of 64x{columns}, {name}"] = time_lidar(
            renderer, eye, scans, columns, **outputs
        )
    print_table(["Work", "Speed", "dB"], rows)


def _stage_times(renderer: sv.Renderer) -> dict[str, float]:
    return {stage: round(milliseconds, 3) for stage, milliseconds in renderer.stats(10).stage_ms.items()}


if __name__ == "__main__":
    main()
