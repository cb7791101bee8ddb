"""Colour and depth from a camera on a robot that drives around a scene.

    python examples/robot_rgbd.py OUT_FOLDER [--scene FILE] [--steps N] [--width PIXELS]

Each step gives NNNN.png, and NNNN.npz with the depth, the intrinsics and the camera's pose.
"""

import argparse
from pathlib import Path

import numpy as np

import splatview as sv
from splatview.camera import bulk_sphere
from splatview.demo import load_demo

PITCH = np.radians(20)
# The camera in the robot's frame (X forward, Y left, Z up). The columns are the camera's right, down
# and forward, and its place: it looks left and a little down, from a mast of one unit.
MOUNT = np.array(
    [
        [1, 0, 0, 0],
        [0, -np.sin(PITCH), np.cos(PITCH), 0],
        [0, -np.cos(PITCH), -np.sin(PITCH), 1],
        [0, 0, 0, 1],
    ]
)


def scene_to_world(splats: sv.Splats) -> np.ndarray:
    """Stand the scene at the origin of a Z-up world, with a radius of 1.5 units."""
    centre, radius = bulk_sphere(splats)
    level = sv.Camera.look_at(centre, centre - splats.up, up=splats.up).view  # its +Z points down
    return np.diag([1.5 / radius, -1.5 / radius, -1.5 / radius, 1]) @ level


def robot_to_world(angle: float) -> np.ndarray:
    """Anticlockwise on a circle of three units, so that the scene is on the left."""
    cos, sin = np.cos(angle), np.sin(angle)
    return np.array([[-sin, -cos, 0, 3 * cos], [cos, -sin, 0, 3 * sin], [0, 0, 1, 0], [0, 0, 0, 1]])


def main() -> None:
    parser = argparse.ArgumentParser(description="Write RGB-D frames of a robot's camera.")
    parser.add_argument("folder", type=Path)
    parser.add_argument("--scene", type=Path, help="default: the demo scene")
    parser.add_argument("--steps", type=int, default=24)
    parser.add_argument("--width", type=int, default=640)
    args = parser.parse_args()

    splats = sv.load(args.scene) if args.scene else load_demo()
    width, height = args.width, args.width * 3 // 4
    K = np.array([[0.75 * width, 0, width / 2], [0, 0.75 * width, height / 2], [0, 0, 1]])
    poses = [robot_to_world(2 * np.pi * step / args.steps) @ MOUNT for step in range(args.steps)]
    cameras = (sv.Camera(np.linalg.inv(pose), K, width, height, near=0.1) for pose in poses)

    args.folder.mkdir(parents=True, exist_ok=True)
    with sv.Renderer() as renderer:
        renderer.add(splats, scene_to_world(splats))
        for step, frame in enumerate(renderer.capture_many(cameras, depth=True)):
            # As a depth sensor does, report 0 where there is no surface, and so for thin haze too.
            depth = np.where(frame.alpha > 127, frame.depth, 0)
            frame.save(args.folder / f"{step:04}.png")
            np.savez(args.folder / f"{step:04}.npz", depth=depth, K=K, camera_to_world=poses[step])
    print(f"Wrote {args.steps} frames to {args.folder}")


if __name__ == "__main__":
    main()
