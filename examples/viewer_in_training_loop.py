"""Watch a scene while it trains: `viewer.poll()` keeps the viewer alive from your own loop.

    python examples/viewer_in_training_loop.py [--steps N] [--serve]

The trainer is a toy that pulls random splats onto a knot. A real one hands its parameters to
`Splats.from_params` in the same way, tensors and all.
"""

import argparse
import time

import numpy as np

import splatview as sv

COUNT = 4000


def knot(random: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Points near a trefoil, and their colours as spherical harmonics."""
    t = random.uniform(0, 2 * np.pi, (COUNT, 1))
    curve = np.hstack([np.sin(t) + 2 * np.sin(2 * t), np.cos(t) - 2 * np.cos(2 * t), np.sin(3 * t)])
    return curve + random.normal(0, 0.12, (COUNT, 3)), 1.5 * np.cos(t + np.array([0, 2.1, 4.2]))


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("--steps", type=int, default=600)
    parser.add_argument("--serve", action="store_true", help="show it in a browser")
    args = parser.parse_args()

    random = np.random.default_rng(0)
    goal = dict(zip(("means", "sh0"), knot(random), strict=True))
    params = {
        "means": random.uniform(-3, 3, (COUNT, 3)),
        "quats": random.normal(size=(COUNT, 4)),
        "scales": random.normal(-3, 0.3, (COUNT, 3)),
        "opacities": np.ones(COUNT),
        "sh0": np.zeros((COUNT, 3)),
    }

    canvas = None
    if args.serve:
        from splatview.viewer.server import ServedCanvas

        canvas = ServedCanvas()
        print(canvas.directions, flush=True)

    with sv.Renderer() as renderer:
        instance = renderer.add(sv.Splats.from_params(params))
        viewer = sv.Viewer(renderer, canvas)
        for step in range(args.steps):
            for name, wanted in goal.items():
                params[name] += 0.01 * (wanted - params[name])
            time.sleep(0.01)  # a real step's work

            if viewer.poll() and step % 5 == 0:  # training goes on if the viewer is closed
                instance.update(sv.Splats.from_params(params))
                viewer.request_draw()

        print(f"Trained for {args.steps} steps, with {viewer.frames_drawn} frames drawn", flush=True)
        viewer.run()  # keep the result on show


if __name__ == "__main__":
    main()
