"""A vectorised Gymnasium environment whose observations are drawn in one batch: turn to face a scene.

python examples/gymnasium_env.py scene.ply [cuda]

One process draws all the worlds, which is much faster than a process for each. If you do use
`gymnasium.vector.AsyncVectorEnv`, give it `context="spawn"`, because GPU drivers do not survive a fork.
"""

import sys
from typing import Any, ClassVar

import gymnasium as gym
import numpy as np
from gymnasium.vector.utils import batch_space

import splatview as sv

SIZE = 64
TURN = 0.1  # radians in one step
MAX_STEPS = 20


class FaceTheScene(gym.vector.VectorEnv):
    """Each world's camera starts turned aside, and can turn left, stay, or turn right.

    With a `torch_device`, the observations are tensors there, ready for a policy.
    """

    metadata: ClassVar[dict[str, Any]] = {"autoreset_mode": gym.vector.AutoresetMode.NEXT_STEP}

    def __init__(self, splats: sv.Splats, num_envs: int, torch_device: str | None = None) -> None:
        self.num_envs = num_envs
        self.single_observation_space = gym.spaces.Box(0, 255, (SIZE, SIZE, 3), np.uint8)
        self.single_action_space = gym.spaces.Discrete(3, start=-1)
        self.observation_space = batch_space(self.single_observation_space, num_envs)
        self.action_space = batch_space(self.single_action_space, num_envs)
        self.renderer = sv.Renderer(splats)
        self.camera = sv.Camera.framing(splats, width=SIZE, height=SIZE)
        self.torch_device = torch_device
        self.angles = np.zeros(num_envs)
        self.steps = np.zeros(num_envs, int)
        self.tints = np.ones((num_envs, 1, 4))
        self.has_ended = np.zeros(num_envs, bool)

    def reset(self, *, seed: int | None = None, options: dict | None = None) -> tuple[Any, dict]:
        super().reset(seed=seed)
        self.start_episodes(np.ones(self.num_envs, bool))
        self.has_ended[:] = False
        return self.observe(), {}

    def step(self, actions: np.ndarray) -> tuple[Any, np.ndarray, np.ndarray, np.ndarray, dict]:
        before = np.abs(self.angles)
        self.angles += TURN * np.asarray(actions)
        self.steps += 1
        rewards = np.where(self.has_ended, 0, before - np.abs(self.angles))
        self.start_episodes(self.has_ended)
        terminated, truncated = np.abs(self.angles) <= TURN / 2, self.steps >= MAX_STEPS
        self.has_ended = terminated | truncated
        return self.observe(), rewards, terminated, truncated, {}

    def start_episodes(self, worlds: np.ndarray) -> None:
        """Turn these worlds' cameras aside, and give each world new lighting."""
        count = worlds.sum()
        self.angles[worlds] = self.np_random.choice([-1, 1], count) * self.np_random.uniform(0.2, 0.5, count)
        self.tints[worlds, 0, :3] = self.np_random.uniform(0.7, 1.2, (count, 3))
        self.steps[worlds] = 0

    def observe(self) -> Any:
        turns = np.tile(np.eye(4), (self.num_envs, 1, 1))
        turns[:, 0, 0] = turns[:, 2, 2] = np.cos(self.angles)
        turns[:, 0, 2], turns[:, 2, 0] = -np.sin(self.angles), np.sin(self.angles)
        views = turns @ self.camera.view
        frame = self.renderer.capture_batch(
            self.camera, views, tints=self.tints, torch_device=self.torch_device
        )
        return frame.rgb

    def close_extras(self, **_: Any) -> None:
        self.renderer.close()


def turn_to_the_light(observations: Any) -> np.ndarray:
    """A policy that needs no training: turn towards the brighter half of the picture."""
    left = observations[:, :, : SIZE // 2].sum((1, 2, 3))
    right = observations[:, :, SIZE // 2 :].sum((1, 2, 3))
    return np.where((right > left).tolist(), 1, -1)  # tolist() serves arrays and tensors alike.


def main(scene: str, torch_device: str | None = None) -> None:
    worlds = FaceTheScene(sv.load(scene), num_envs=16, torch_device=torch_device)
    observations, _ = worlds.reset(seed=0)
    successes = 0
    for _ in range(10):
        observations, _, terminated, _, _ = worlds.step(turn_to_the_light(observations))
        successes += terminated.sum()
    worlds.close()
    print(f"{successes} episodes ended facing the scene")


if __name__ == "__main__":
    main(*sys.argv[1:])
