"""Apple's SHARP, whose PLY holds the camera of the photograph that it was lifted from."""

import numpy as np
import plyfile

from ..cameras.common import affine_rows, make_camera
from .trainer import DatasetView, Trainer, ply_header_has


class Sharp(Trainer):
    """The PLY alone is the run. It has one view, and no photograph."""

    name = "SHARP"

    def _is_run(self) -> bool:
        return self.given.parent == self.folder and ply_header_has(self.given, b"element intrinsic ")

    def views(self) -> list[DatasetView]:
        try:
            elements = plyfile.PlyData.read(self.given)
        except plyfile.PlyParseError as error:
            raise ValueError(f"its camera cannot be read: {error}") from error

        def values(name: str) -> list[float]:
            return elements[name][name].tolist()

        view = np.eye(4)
        if "extrinsic" in elements:
            view[:] = affine_rows("extrinsic", values("extrinsic"))
            if len(values("extrinsic")) == 12:  # older files have three rows, with the rotation transposed
                view[:3, :3] = view[:3, :3].T.copy()
        match values("intrinsic"):
            case [fx, _, cx, _, fy, cy, _, _, _]:
                width, height = values("image_size")
            case [fx, fy, width, height]:
                cx, cy = width / 2, height / 2
            case _:
                raise ValueError("its intrinsic element has neither 9 numbers nor 4")
        camera = make_camera(self.given.stem, view, (width, height), (fx, fy), (cx, cy))
        return [DatasetView(camera, photo=None)]
