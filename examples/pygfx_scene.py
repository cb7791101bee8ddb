"""Splats in a pygfx scene, with solid and glass boxes that pass through them. Drag to orbit.

python examples/pygfx_scene.py [SCENE]      (needs the pygfx extra)
"""

import sys

import numpy as np
import pygfx as gfx
import pylinalg
from rendercanvas.auto import RenderCanvas, loop

import splatview as sv
from splatview.camera import bulk_sphere
from splatview.demo import load_demo
from splatview.pygfx import SplatObject, SplatPass, request_features

request_features()
splats = sv.load(sys.argv[1]) if len(sys.argv) > 1 else load_demo()
centre, radius = bulk_sphere(splats)

# Fit the splats to a unit ball at the origin, with their up along pygfx's +Y.
node = SplatObject(splats)
node.local.position = -centre
upright = gfx.Group().add(node)
upright.local.rotation = pylinalg.quat_from_vecs(splats.up, (0, 1, 0))
upright.local.scale = 1 / radius

beads = gfx.Group()
for index, angle in enumerate(np.linspace(0, 2 * np.pi, 9, endpoint=False)):
    material = gfx.MeshPhongMaterial(color=gfx.Color.from_hsl(angle / (2 * np.pi), 0.8, 0.6))
    if index % 3 == 0:
        material.opacity, material.alpha_mode = 0.3, "blend"
    bead = gfx.Mesh(gfx.box_geometry(0.2, 0.2, 0.2), material)
    bead.local.position = 0.6 * np.cos(angle), 0.3 * np.cos(angle), 0.6 * np.sin(angle)
    beads.add(bead)

camera = gfx.PerspectiveCamera(50, depth_range=(0.05, 100))
camera.local.position = 0, 0.7, -2.4
camera.show_pos((0, 0, 0))
scene = gfx.Scene().add(gfx.Background.from_color("#1c2230"), gfx.AmbientLight(intensity=1), upright, beads)
scene.add(camera.add(gfx.DirectionalLight()))

canvas = RenderCanvas(size=(960, 600), title="Splats in pygfx", update_mode="continuous", max_fps=60)
renderer = gfx.WgpuRenderer(canvas, pixel_scale=1)  # splats need no supersampling
renderer.effect_passes = [SplatPass(scene, camera), *renderer.effect_passes]
gfx.OrbitController(camera, register_events=renderer)
clock = gfx.Clock()


def draw(seconds: float) -> None:
    beads.local.euler_y = seconds / 2
    renderer.render(scene, camera)


canvas.request_draw(lambda: draw(clock.get_elapsed_time()))

if __name__ == "__main__":
    loop.run()
