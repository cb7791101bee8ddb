"""Writing SOG version 2, which more programs read than version 3."""

import json
import zipfile
from concurrent.futures import ThreadPoolExecutor
from math import isqrt
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from ...common.files import whole_file
from ...levels import Scene
from ...splats import SH_COUNTS, Splats
from ...splats.arrays import sample
from ...splats.morton import morton_order
from .packing import drop_largest, fractions_of, log_sizes_of, sizes_of, to_bytes
from .progress import Progress
from .quantising import codebook, palette
from .sog import META, PALETTE_ROW
from .sog_images import encode_image

DEGREE = 3
MAX_PALETTE = 1 << 16
IMAGES = [
    f"{name}.webp" for name in ("means_l", "means_u", "quats", "scales", "sh0", "shN_centroids", "shN_labels")
]


def write(splats: Splats, file: BinaryIO, progress: Progress) -> None:
    """A ZIP, with neighbours side by side so that its images pack well."""
    with zipfile.ZipFile(file, "w") as archive:
        for name, data in _files(splats[morton_order(splats.means)], progress).items():
            archive.writestr(zipfile.ZipInfo(name), data)  # with no date, so that the bytes repeat


def write_folder(splats: Splats, folder: Path, progress: Progress) -> None:
    """An unbundled SOG, in the given order. Each file is written whole, and meta.json last."""
    files = _files(splats, progress)
    folder.mkdir(parents=True, exist_ok=True)
    for name, data in files.items():
        with whole_file(folder / name) as file:
            file.write(data)


def step(splats: Splats) -> float:
    """The distance between the places that a typical centre can take."""
    span = _signed_logs(splats.means.max(axis=0)) - _signed_logs(splats.means.min(axis=0))
    return float((span / 65535 * (1 + np.median(abs(sample(splats.means)), axis=0))).max())


def model_of(scene: Scene) -> dict[str, str]:
    if scene.kernel == "disc":
        return {"model": "2dgs"}
    return {"model": "antialiased"} if scene.antialiased else {}


def _signed_logs(means: NDArray[Any]) -> NDArray[Any]:
    return np.copysign(np.log1p(abs(means), dtype=np.float64), means)


def _files(splats: Splats, progress: Progress) -> dict[str, bytes]:
    meta: dict[str, Any] = {"version": 2, "asset": {"generator": "splatview"}, "count": len(splats)}
    meta |= model_of(splats)
    if splats.antialiased:
        meta["antialias"] = True
    images = _images(splats, meta, progress.part(0, 0.7)) if splats else {}
    files = {}
    with ThreadPoolExecutor() as pool:
        encoded = pool.map(lambda image: encode_image(*image), images.values())
        for name, data in zip(images, encoded, strict=True):
            files[name] = data
            progress.part(0.7, 1).report(len(files) / len(images))
    return files | {META: json.dumps(meta, separators=(",", ":")).encode()}


def _images(splats: Splats, meta: dict[str, Any], progress: Progress) -> dict[str, tuple[NDArray[Any], int]]:
    """Each image's pixels and width, by its name. Their entries are added to meta."""
    logs = _signed_logs(splats.means)
    low, high = logs.min(axis=0), logs.max(axis=0)
    words = np.rint(65535 * fractions_of(logs, low, high)).astype(np.uint16)
    kept, dropped = drop_largest(splats.quats)
    scale_book, scales = codebook(log_sizes_of(splats), favour_large=0.25)
    color_book, colors = codebook(splats.sh[:, 0])
    pixels = {
        "means_l.webp": words & 255,
        "means_u.webp": words >> 8,
        "quats.webp": np.column_stack([to_bytes(255 * (kept / 2**0.5 + 0.5)), to_bytes(252 + dropped)]),
        "scales.webp": scales,
        "sh0.webp": np.column_stack([colors, to_bytes(255 * splats.opacities)]),
    }
    meta["means"] = {"mins": low.tolist(), "maxs": high.tolist(), "files": ["means_l.webp", "means_u.webp"]}
    meta["quats"] = {"files": ["quats.webp"]}
    meta["scales"] = {"codebook": scale_book.tolist(), "files": ["scales.webp"]}
    meta["sh0"] = {"codebook": color_book.tolist(), "files": ["sh0.webp"]}
    width = (isqrt(len(splats) - 1) // 4 + 1) * 4
    images = {name: (values, width) for name, values in pixels.items()}
    progress.report(0.2)

    if degree := min(splats.sh_degree, DEGREE):
        rest = splats.sh[:, 1 : SH_COUNTS[degree]].reshape(len(splats), -1)
        # How much a splat shows: splat-transform's measure, with a floor so that every splat counts.
        areas = np.sort(sizes_of(splats).astype(np.float64))[:, 1:].prod(axis=1)
        weights = splats.opacities * areas**0.25 + 1e-12
        size = min(1 << len(splats).bit_length() - 1, MAX_PALETTE)
        centres, labels = palette(rest, weights, size, progress.part(0.2, 1))
        book, codes = codebook(centres)
        names = IMAGES[-2:]
        images[names[0]] = codes.reshape(-1, 3), PALETTE_ROW * (SH_COUNTS[degree] - 1)
        images[names[1]] = np.column_stack([labels & 255, labels >> 8, 0 * labels]), width
        meta["shN"] = {"count": len(centres), "bands": degree, "codebook": book.tolist(), "files": names}
    return images
