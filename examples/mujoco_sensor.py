"""Two cameras and a lidar in MuJoCo: a mesh robot pushes splat objects in front of a scanned scene.

    pip install mujoco
    MUJOCO_GL=egl python examples/mujoco_sensor.py OUT_FOLDER [--scene FILE] [--object FILE]

MUJOCO_GL=egl is for Linux without a display. Each step and camera gives STEP_CAMERA.png, and a .npz with
the depth in metres and MuJoCo's body id at each pixel (0 and -1 for nothing), the intrinsics and the pose.
Each step also gives STEP_lidar.npz, with the ranges, the body ids and the point cloud in the world.
"""

import argparse
from dataclasses import replace
from pathlib import Path

import mujoco
import numpy as np

import splatview as sv
from splatview.demo import load_demo

SIDE = 0.16  # of an object, in metres
SECONDS = 2.0
LIDAR_ELEVATIONS = np.radians(np.linspace(15, -45, 16))
LIDAR_COLUMNS = 256
# MuJoCo does not draw geoms of group 3: they only collide, and splats show in their place.
WORLD = f"""
<mujoco>
  <visual><quality offsamples="0"/></visual>  <!-- so that colour, depth and ids have the same edges -->
  <default>
    <default class="splats"><geom type="box" size="{SIDE / 2} {SIDE / 2} {SIDE / 2}" group="3"/></default>
  </default>
  <worldbody>
    <light pos="0.5 -1 2" dir="-0.2 0.4 -1"/>
    <camera name="front" pos="0 -1.3 0.55" xyaxes="1 0 0 0 0.25 1" fovy="45"/>
    <geom name="table" type="box" size="1 1 0.02" pos="0 0.3 -0.02" rgba="0.45 0.42 0.38 1"/>
    <body name="scene" pos="0 0.7 0.35"/>
    <body name="near" pos="0.03 -0.3 0.08"><freejoint/><geom class="splats"/></body>
    <body name="far" pos="0.36 0.05 0.3" euler="20 30 0"><freejoint/><geom class="splats"/></body>
    <body name="robot" pos="0 0 0.001">
      <joint name="turn" axis="0 0 1" damping="5"/>
      <geom type="cylinder" fromto="0 0 0 0 0 0.3" size="0.05" rgba="0.9 0.9 0.9 1"/>
      <geom type="capsule" fromto="0 0 0.3 -0.15 -0.22 0.36" size="0.035" rgba="1 0.45 0.1 1"/>
      <geom type="capsule" fromto="-0.15 -0.22 0.36 -0.2 -0.3 0.06" size="0.025" rgba="1 0.45 0.1 1"/>
      <site name="lidar" pos="0 0 0.45" group="3"/>
      <camera name="wrist" pos="-0.45 -0.4 0.3" xyaxes="0.35 -1 0 0.3 0.1 1" fovy="65"/>
    </body>
  </worldbody>
  <actuator><velocity joint="turn" kv="50"/></actuator>
</mujoco>
"""


def cube(count: int = 40) -> sv.Splats:
    """Return a cube with chequered faces of flat splats, `count` to a side."""
    u, v = np.meshgrid(*[np.linspace(-1, 1, count)] * 2)
    face, flat = np.c_[u.ravel(), v.ravel(), np.ones(count**2)], np.array([1.4, 1.4, 0.01]) / count
    means = np.concatenate([np.roll(side * face, axis, 1) for axis in range(3) for side in (1, -1)])
    scales = np.repeat([np.roll(flat, axis) for axis in range(3)], 2 * count**2, axis=0)
    colours = np.where(means.prod(axis=1, keepdims=True) > 0, 0.95, 0.5 + 0.4 * means)
    return sv.Splats.from_colors(means, [[1, 0, 0, 0]] * len(means), scales, np.ones(len(means)), colours)


def fitted(splats: sv.Splats, height: float) -> np.ndarray:
    """Return the matrix that stands a scan upright in a body, with +Z up, centred and of this height."""
    level = sv.Camera.look_at((0, 0, 0), np.negative(splats.up), up=splats.up).view  # its +Z points down
    turn = np.diag([1, -1, -1]) @ level[:3, :3]
    low, high = np.quantile((splats.means + splats.origin) @ turn.T, [0.005, 0.995], axis=0)
    return pose(turn, -(low + high) / 2, scale=height / (high - low)[2])


def pose(rotation: np.ndarray, position: np.ndarray, scale: float = 1) -> np.ndarray:
    """Return the 4x4 matrix that rotates, then moves, and then scales about the origin."""
    return np.vstack([scale * np.c_[rotation.reshape(3, 3), position], [0, 0, 0, 1]])


class Sensor:
    """A model's cameras and its lidar.

    `placed` has a tuple for each splat object: a body's name, the splats, and their matrix within that body.
    """

    def __init__(self, model: mujoco.MjModel, placed: list, width: int, height: int) -> None:
        self.model, self.size = model, (width, height)
        model.vis.global_.offwidth, model.vis.global_.offheight = width, height
        self.splat_renderer = sv.Renderer()
        self.mesh_renderer = mujoco.Renderer(model, height, width)
        self.shown = mujoco.MjvOption()
        self.bodies = np.array([model.body(name).id for name, _, _ in placed])
        self.in_body = np.array([matrix for _, _, matrix in placed])
        for _, splats, _ in placed:
            self.splat_renderer.add(splats)

    def camera(self, data: mujoco.MjData, index: int) -> sv.Camera:
        width, height = self.size
        focal = height / 2 / np.tan(np.radians(self.model.cam_fovy[index]) / 2)
        K = [[focal, 0, width / 2], [0, focal, height / 2], [0, 0, 1]]
        to_world = pose(data.cam_xmat[index], data.cam_xpos[index])
        return sv.Camera.from_pose(to_world, K, width, height, axes="opengl")

    def draw_meshes(self, data: mujoco.MjData, index: int) -> tuple:
        """Return MuJoCo's own colour, depth and body ids."""
        self.mesh_renderer.update_scene(data, index, self.shown)
        colour = self.mesh_renderer.render()
        self.mesh_renderer.enable_depth_rendering()
        depth = self.mesh_renderer.render()
        self.mesh_renderer.enable_segmentation_rendering()
        geoms = self.mesh_renderer.render()[..., 0]
        self.mesh_renderer.disable_segmentation_rendering()
        return colour, np.where(geoms < 0, 0, depth), np.where(geoms < 0, -1, self.model.geom_bodyid[geoms])

    def place_splats(self, data: mujoco.MjData) -> None:
        body_poses = [pose(data.xmat[body], data.xpos[body]) for body in self.bodies]
        self.splat_renderer.transforms = body_poses @ self.in_body

    def cast_rays(self, data: mujoco.MjData, origin: np.ndarray, directions: np.ndarray) -> tuple:
        """Return the range to MuJoCo's own meshes along each unit direction, and their body ids."""
        ranges, bodies = np.zeros(directions.shape[:-1]), np.full(directions.shape[:-1], -1)
        geom = np.zeros(1, np.int32)
        for ray in np.ndindex(ranges.shape):
            # The 1 includes static geoms, and the -1 excludes no body.
            distance = mujoco.mj_ray(
                self.model, data, origin, directions[ray], self.shown.geomgroup, 1, -1, geom
            )
            if distance >= 0:
                ranges[ray], bodies[ray] = distance, self.model.geom_bodyid[geom[0]]
        return ranges, bodies

    def scan(self, data: mujoco.MjData) -> tuple:
        """Return the lidar's range and body id for each beam and column, and the points that it hit."""
        site = data.site("lidar")
        lidar = sv.Camera.lidar(pose(site.xmat, site.xpos), LIDAR_ELEVATIONS, LIDAR_COLUMNS)
        rows, columns = np.indices((lidar.height, lidar.width)) + 0.5
        ranges, bodies = self.cast_rays(data, site.xpos, lidar.unproject(columns, rows, 1) - site.xpos)
        self.place_splats(data)
        frame = self.splat_renderer.capture(lidar, occluder=ranges, depth="median", ids=True)
        on_splats = frame.instance >= 0
        ranges = np.where(on_splats, frame.depth, ranges)
        bodies = np.where(on_splats, self.bodies[frame.instance], bodies)
        return ranges, bodies, lidar.unproject(columns, rows, ranges)[ranges > 0]

    def observe(self, data: mujoco.MjData) -> tuple:
        """Return the cameras and, for all of them together, a Frame, the depth and the body ids."""
        cameras = [self.camera(data, index) for index in range(self.model.ncam)]
        meshes = [self.draw_meshes(data, index) for index in range(self.model.ncam)]
        colour, depth, bodies = map(np.array, zip(*meshes, strict=True))
        self.place_splats(data)
        frame = self.splat_renderer.capture_batch(
            cameras[0],
            [camera.view for camera in cameras],
            Ks=[camera.K for camera in cameras],
            background=colour,
            occluder=depth,
            depth="median",
            ids=True,
        )
        # Splats behind a mesh were left out, so wherever they have a surface it is the nearer one.
        on_splats = frame.instance >= 0
        depth = np.where(on_splats, frame.depth, depth)
        return cameras, frame, depth, np.where(on_splats, self.bodies[frame.instance], bodies)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--scene", type=sv.load, help="default: the demo scene")
    parser.add_argument("--object", type=sv.load, help="default: a cube")
    parser.add_argument("--steps", type=int, default=20)
    parser.add_argument("--width", type=int, default=320)
    args = parser.parse_args()

    model = mujoco.MjModel.from_xml_string(WORLD)
    data, scene, thing = mujoco.MjData(model), args.scene or load_demo(), args.object or cube()
    # In small images, the trainer's blur would fatten the masks.
    scene, thing = (replace(splats, antialiased=True, blur=0.07) for splats in (scene, thing))
    placed = [
        ("scene", scene, fitted(scene, 0.7)),
        *((name, thing, fitted(thing, SIDE)) for name in ("near", "far")),
    ]
    sensor = Sensor(model, placed, args.width, args.width * 3 // 4)
    sensor.splat_renderer.instances[2].tint = 0.5, 0.8, 1, 1  # the same splats, in another colour

    args.folder.mkdir(parents=True, exist_ok=True)
    data.ctrl[0] = 0.8  # radians a second
    with sensor.splat_renderer, sensor.mesh_renderer:
        for step in range(args.steps):
            mujoco.mj_step(model, data, max(1, round(SECONDS / args.steps / model.opt.timestep)))
            mujoco.mj_forward(model, data)  # a step leaves the poses of the state before it
            cameras, frame, depth, bodies = sensor.observe(data)
            for index, camera in enumerate(cameras):
                stem = args.folder / f"{step:04}_{model.camera(index).name}"
                frame[index].save(f"{stem}.png")
                np.savez(stem, depth=depth[index], bodies=bodies[index], K=camera.K, view=camera.view)
            ranges, bodies, points = sensor.scan(data)
            np.savez(args.folder / f"{step:04}_lidar", ranges=ranges, bodies=bodies, points=points)
    print(f"Wrote {args.steps} steps to {args.folder}")


if __name__ == "__main__":
    main()
