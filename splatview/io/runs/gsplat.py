"""gsplat's example trainers, for 3DGS, 3DGUT and 2DGS."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from ...camera import Camera, Matrix
from ...common.metrics import Conventions
from ...splats import Splats
from ..cameras import colmap, locate, read_cameras
from .gsplat_world import normalisation
from .photos import Photo
from .trainer import Trainer, View
from .undistortion import Undistortion, to_equidistant, to_pinhole

PROJECTIONS = {"fisheye": "fisheye", "ortho": "orthographic"}


class Gsplat(Trainer):
    name = "gsplat"
    MODELS = "ply/point_cloud_#.ply", "ckpts/ckpt_#_rank#.pt", "ckpts/ckpt_#.pt"
    CONFIGS = "cfg.yml", "cfg.json"
    MARKS = ("ckpts",)
    METRICS = Conventions(rounded=False, border="reflect")

    def settings(self) -> dict[str, Any]:
        if self.config.get("model_type", "").startswith("2dgs"):
            return {"kernel": "disc"}
        kernel = {"kernel": "ray"} if self.config.get("with_eval3d", False) else {}
        return kernel | ({"antialiased": True} if self.config.get("antialiased", False) else {})

    def planes(self) -> dict[str, Any]:
        near, far = (0.2, 200.0) if "model_type" in self.config else (Camera.near, Camera.far)
        near = self.config.get("near_plane", near, least=1e-30)
        return {"near": near, "far": self.config.get("far_plane", far, least=2 * near)}

    def views(self) -> list[View]:
        if not (self.config or self.data):
            return []
        cameras = read_cameras(self._colmap()).with_lenses()
        factor, every = self.config.get("data_factor", 4, least=1), self.config.get("test_every", 8, least=1)
        images, size = self._images(factor, cameras[0].name)
        # COLMAP may have seen the photographs at another size, and the first one speaks for all.
        stated = np.array([cameras[0].width, cameras[0].height]) // factor
        stretch = np.array(size or stated) / stated
        views = []
        for index, camera in enumerate(cameras):
            width, height = (np.array([camera.width, camera.height]) // factor * stretch + 1e-6).astype(int)
            camera = replace(camera, K=np.diag([*stretch / factor, 1]) @ camera.K, width=width, height=height)
            views.append(View(camera, Photo(images, camera.name), index % every == 0))
        return views

    def _dataset(self) -> Path:
        return self.dataset(self.config.path("data_dir"), "sparse")

    def _colmap(self) -> Path:
        sparse = self._dataset() / "sparse"
        return locate(sparse / "0" if os.path.isdir(sparse / "0") else sparse)

    def _images(self, factor: int, first: str) -> tuple[Path, tuple[int, int] | None]:
        """The folder of the photographs, and the size at which the first is used."""
        dataset = self._dataset()
        for name in (f"images_{factor}_png", f"images_{factor}") if factor > 1 else ():
            photo = Photo(dataset / name, first)
            # The trainer shuns downscaled JPEGs, and makes its own from the originals.
            if (size := photo.size()) and (
                photo.locate().suffix.lower() != ".jpg" or not os.path.isdir(dataset / "images")
            ):
                return photo.folder, size
        size = Photo(dataset / "images", first).size()
        return dataset / "images", size and (round(size[0] / factor), round(size[1] / factor))

    def world(self, cameras: Sequence[Camera], splats: Splats) -> Matrix:
        if not self.config.get("normalize_world_space", True):
            return np.eye(4)
        return normalisation(cameras, colmap.read_points(self._colmap()), splats)

    def undistortion(self, camera: Camera) -> Undistortion:
        fisheye = camera.projection == "fisheye" and camera.lens
        undistortion = to_equidistant(camera) if fisheye else to_pinhole(camera, exact=False)
        projection = PROJECTIONS.get(self.config.get("camera_model", "pinhole"), "perspective")
        return undistortion._replace(camera=replace(undistortion.camera, projection=projection))
