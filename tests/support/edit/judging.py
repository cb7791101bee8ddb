"""Judging an edited scene by its pictures, against those of the original."""

import numpy as np

import splatview as sv
from splatview.testing import psnr


def ring_of_cameras(splats, count, width, start=0.0):
    """Return cameras around a scene that is -Y up, alternately low and high. `start` is in radians."""
    low, high = np.percentile(splats.means, [2, 98], axis=0)
    middle, distance = (low + high) / 2, 0.8 * np.linalg.norm(high - low)
    cameras = []
    for number in range(count):
        turn, tilt = start + 2 * np.pi * number / count, (0.15, 0.6)[number % 2]
        direction = np.array([np.cos(turn) * np.cos(tilt), -np.sin(tilt), np.sin(turn) * np.cos(tilt)])
        eye = middle + distance * direction
        cameras.append(sv.Camera.look_at(eye, middle, fov=50, width=width, height=width * 3 // 4))
    return cameras


class Judge:
    """Scores scenes by their mean PSNR against an original, on grey so that holes show as well as haze."""

    def __init__(self, original, cameras):
        self._cameras = cameras
        self._expected = self._pictures(original)

    def _pictures(self, splats):
        with sv.Renderer(splats) as renderer:
            return [renderer.capture(camera, background="grey").rgb for camera in self._cameras]

    def score(self, splats):
        return np.mean(list(map(psnr, self._pictures(splats), self._expected)))
