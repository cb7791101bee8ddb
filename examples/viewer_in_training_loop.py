"""Watch a scene while it trains, and steer the training from the viewer's panel.

    python examples/viewer_in_training_loop.py [--steps N] [--serve]

`viewer.poll()` keeps the viewer alive from your own loop, and `viewer.gui` adds your own controls.
The trainer is a toy that pulls random splats on to a curve. A real one hands its parameters to
`Splats.from_params` in the same way, tensors and all.
"""

import argparse
import time

import numpy as np

import splatview as sv

COUNT = 4000
random = np.random.default_rng(0)


def random_params() -> dict[str, np.ndarray]:
    """Return a trainer's raw parameters: log scales, logit opacities and spherical harmonics."""
    return {
        "means": random.uniform(-3, 3, (COUNT, 3)),
        "quats": random.normal(size=(COUNT, 4)),
        "scales": random.normal(-3, 0.3, (COUNT, 3)),
        "opacities": np.ones(COUNT),
        "sh0": np.zeros((COUNT, 3)),
    }


def goal_of(shape: str) -> dict[str, np.ndarray]:
    """Return the centres and colours that the training should reach."""
    t = np.linspace(0, 2 * np.pi, COUNT)[:, None]
    if shape == "knot":
        curve = np.hstack([np.sin(t) + 2 * np.sin(2 * t), np.cos(t) - 2 * np.cos(2 * t), np.sin(3 * t)])
    else:
        curve = np.hstack([2.5 * np.sin(t), 2.5 * np.cos(t), 0 * t])
    return {
        "means": curve + random.normal(0, 0.12, (COUNT, 3)),
        "sh0": 1.5 * np.cos(t + np.array([0, 2.1, 4.2])),
    }


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("--steps", type=int, default=3000)
    parser.add_argument("--serve", action="store_true", help="show it in a browser")
    args = parser.parse_args()

    canvas = None
    if args.serve:
        from splatview.viewer.server import ServedCanvas

        canvas = ServedCanvas()
        print(canvas.directions, flush=True)

    params, goal = random_params(), goal_of("knot")
    with sv.Renderer() as renderer:
        instance = renderer.add(sv.Splats.from_params(params))
        viewer = sv.Viewer(renderer, canvas)

        # The loop reads some controls when it needs them. Others call a function when they are used.
        paused = viewer.gui.add_checkbox("Pause")
        rate = viewer.gui.add_slider("Learning rate", min=0.001, max=0.05, step=0.001, initial_value=0.01)
        progress = viewer.gui.add_text("Progress", disabled=True)
        shape = viewer.gui.add_dropdown("Shape", ["knot", "ring"])
        shape.on_update(lambda event: goal.update(goal_of(event.target.value)))
        viewer.gui.add_button("Scatter the splats").on_click(lambda _: params.update(random_params()))

        for step in range(args.steps):
            while viewer.poll() and paused.value:  # The training goes on if the viewer is closed.
                time.sleep(0.01)
            for name, wanted in goal.items():
                params[name] += rate.value * (wanted - params[name])
            time.sleep(0.01)  # This stands for a real step's work.

            if step % 5 == 0:
                loss = np.abs(goal["means"] - params["means"]).mean()
                progress.value = f"step {step}, loss {loss:.3f}"
                instance.update(sv.Splats.from_params(params))
                viewer.request_draw()

        print(f"Trained for {args.steps} steps, with {viewer.frames_drawn} frames drawn", flush=True)
        viewer.run()  # Keep the result in view.


if __name__ == "__main__":
    main()
