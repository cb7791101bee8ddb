"""A rippling sheet of splats, computed in NumPy and uploaded for every frame. Drag to orbit.

python examples/numpy_animation.py
"""

import time

import numpy as np
from rendercanvas.auto import RenderCanvas

import splatview as sv

SIDE = 72
steps = np.linspace(-1, 1, SIDE)
x, z = (axis.ravel() for axis in np.meshgrid(steps, steps))
distance = np.hypot(x, z) + 1e-9


def ripples(seconds: float) -> sv.Splats:
    phase = 12 * distance - 3 * seconds
    height, slope = 0.08 * np.sin(phase), 0.96 * np.cos(phase)
    means = np.stack([x, -height, z], axis=1)  # up is -Y
    # Flat discs, each tilted about the tangent of its ring so that it lies in the surface.
    half_tilt = np.arctan(slope) / 2
    cos, sin = np.cos(half_tilt), np.sin(half_tilt)
    quats = np.stack([cos, sin * z / distance, np.zeros_like(x), -sin * x / distance], axis=1)
    scales = np.tile([1.6 / SIDE, 0.002, 1.6 / SIDE], (len(x), 1))
    crest = (0.5 + 0.5 * np.sin(phase + 0.7))[:, None]
    colors = (1 - crest) * [0.05, 0.15, 0.5] + crest * [0.6, 0.95, 1]
    return sv.Splats.from_colors(means, quats, scales, np.clip(5 * (1 - distance), 0, 1), colors)


renderer = sv.Renderer()
instance = renderer.add(ripples(0))
canvas = RenderCanvas(size=(960, 600), title="Splats from NumPy", max_fps=60)
viewer = sv.Viewer(renderer, canvas)
viewer.camera = sv.Camera.look_at((0, -1.2, -1.6), (0, 0.15, 0), width=960, height=600)


def show(seconds: float) -> None:
    instance.update(ripples(seconds))
    viewer.request_draw()


if __name__ == "__main__":
    while viewer.poll():
        show(time.perf_counter())
        time.sleep(1 / 60)
