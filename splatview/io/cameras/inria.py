"""The cameras.json that 3DGS training writes: camera-to-world poses in OpenCV axes."""

from pathlib import Path
from typing import Any

import numpy as np

from ...camera import finite_array
from .common import CameraFile, affine_rows, blaming, fields_of, make_camera, number


def read(path: Path, entries: list[Any]) -> CameraFile:
    """Read the cameras from the file's parsed list."""
    file = CameraFile(path)
    for index, entry in enumerate(entries):
        with blaming(path, f"camera {index}"):
            fields = fields_of(entry)
            if "transform" in fields and "rotation" not in fields:
                raise ValueError(
                    "is a pose from nerfstudio's `ns-export cameras`, which writes no lens; "
                    "use the dataset's transforms.json, or open the run's folder"
                )
            rotation = finite_array("rotation", fields["rotation"], (3, 3))
            position = finite_array("position", fields["position"], (3,))
            view = np.linalg.inv(affine_rows("rotation", np.column_stack([rotation, position])))
            size = number(fields, "width"), number(fields, "height")
            focal = number(fields, "fx"), number(fields, "fy")
            # The original has no principal point, but some trainers derived from it add one.
            centre = number(fields, "cx", size[0] / 2), number(fields, "cy", size[1] / 2)
            name = str(fields.get("img_name", f"{index:05d}"))
            file.cameras.append(make_camera(name, view, size, focal, centre))
    return file
