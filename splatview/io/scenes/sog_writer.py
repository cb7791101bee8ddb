"""Writing SOG version 2, which more programs read than version 3. sog.py describes the format."""

import json
import zipfile
from dataclasses import replace
from math import isqrt
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from ...common.files import whole_file
from ...common.threads import ThreadPool
from ...levels import Scene
from ...splats import SH_COUNTS, Splats
from ...splats.arrays import sample
from .far_splats import fit_centres, spatial_order
from .fidelity import Array, FidelityCheck, rows_outside
from .packing import Y_DOWN, drop_largest, fractions_of, log_sizes_of, sizes_of, to_bytes
from .progress import Progress
from .quantising import codebook, palette
from .record import RECORD_KEY
from .sog import META, PALETTE_ROW
from .sog_images import encode_image
from .writer import SaveRequest, Writer

MAX_DEGREE = 3
MAX_PALETTE_SIZE = 1 << 16
MAX_POSITION = 65535  # A coordinate has 16 bits.
# Values beyond these are outliers to the codebooks. The last is a multiple of the typical size.
MAX_ORDINARY_DC, MAX_ORDINARY_SH, MAX_ORDINARY_SIZE = 10, 4, 200
MAX_UNCHECKED_ERROR = 0.1  # in a log size or a coefficient. Ordinary rounding stays below it.

MEANS_LOW, MEANS_HIGH = "means_l.webp", "means_u.webp"
QUATS, SCALES, COLORS = "quats.webp", "scales.webp", "sh0.webp"
PALETTE, LABELS = "shN_centroids.webp", "shN_labels.webp"
IMAGES = MEANS_LOW, MEANS_HIGH, QUATS, SCALES, COLORS, PALETTE, LABELS


def write(splats: Splats, file: BinaryIO, request: SaveRequest) -> None:
    """Write a ZIP. Neighbours in space are put side by side, so that the images compress well."""
    ordered = splats[spatial_order(FidelityCheck(splats, request))]
    files = _files(ordered, {RECORD_KEY: request.record}, request)
    with zipfile.ZipFile(file, "w") as archive:
        for name, data in files.items():
            archive.writestr(zipfile.ZipInfo(name), data)  # It has no date, so that the bytes repeat.


def write_folder(splats: Splats, folder: Path, request: SaveRequest) -> None:
    """Write a chunk of a streamed SOG, in the splats' order. Each file is whole, and meta.json comes last."""
    files = _files(replace(splats, sh=splats.sh[:, : SH_COUNTS[MAX_DEGREE]]), {}, request)
    folder.mkdir(parents=True, exist_ok=True)
    for name, data in files.items():
        with whole_file(folder / name) as file:
            file.write(data)


def model_of(scene: Scene) -> dict[str, str]:
    """Return the JSON entry that tells other programs how the scene is drawn, if it needs one."""
    if scene.kernel == "disc":
        return {"model": "2dgs"}
    return {"model": "antialiased"} if scene.antialiased else {}


def _files(splats: Splats, more_meta: dict[str, Any], request: SaveRequest) -> dict[str, bytes]:
    """Return the contents of each file by its name."""
    meta: dict[str, Any] = {"version": 2, "asset": {"generator": "splatview"}, "count": len(splats)}
    meta |= model_of(splats)
    if splats.antialiased:
        meta["antialias"] = True
    files = {}
    if splats:
        encoder = _Encoder(splats, request)
        request.report(0.15)
        if splats.sh_degree:
            encoder.add_higher_sh(request.part(0.15, 0.7))
        meta |= encoder.meta
        with ThreadPool() as pool:
            for name, data in zip(encoder.pixels, pool.map(encoder.image, encoder.pixels), strict=True):
                files[name] = data
                request.part(0.7, 1).report(len(files) / len(encoder.pixels))
    return files | {META: json.dumps(meta | more_meta, separators=(",", ":")).encode()}


def _signed_logs(means: Array) -> Array:
    """Return the coordinates in the space in which SOG's positions are evenly spaced."""
    return np.copysign(np.log1p(abs(means), dtype=np.float64), means)


def _with_fitted_centres(splats: Splats, request: SaveRequest) -> Splats:
    check = FidelityCheck(splats, request)
    rows = sample(np.arange(len(splats)))
    # The logarithm stretches a step at coordinate x by 1 + |x|. A larger splat can bear a longer step.
    relative_sizes = np.maximum(sizes_of(splats, rows).max(axis=1) / np.float64(check.typical_size), 1)
    stretches = (1 + abs(splats.means[rows].astype(np.float64))) / relative_sizes[:, None]

    def step_of(low: Array, high: Array) -> float:
        steps = (stretches * (_signed_logs(high) - _signed_logs(low))).mean(axis=1) / MAX_POSITION
        return float(np.quantile(steps, 0.95, method="lower"))

    return fit_centres(check, step_of, "SOG")


class _Encoder:
    """Turns one or more splats into pixels, and refuses values that would come back visibly changed.

    Attributes:
        pixels: The (N, 3) or (N, 4) pixels of each image, by its file's name.
        meta: The entries of meta.json that describe the images.
    """

    def __init__(self, splats: Splats, request: SaveRequest) -> None:
        self._splats = _with_fitted_centres(splats, request)
        self._check = FidelityCheck(self._splats, request)
        self._angles = self._check.angular_sizes(slice(None))
        x, y, z = self._angles.T
        self._areas = x * y + y * z + z * x
        self._opacities = np.maximum(splats.opacities, 1 / 255)  # Every splat counts a little.
        self.pixels: dict[str, Array] = {}
        self.meta: dict[str, Any] = {}
        self._add_means()
        self._add_quats()
        self._add_scales()
        self._add_colors()

    def image(self, name: str) -> bytes:
        """Return one image as WebP. All but the palette are nearly square."""
        if name == PALETTE:
            width = PALETTE_ROW * (self._splats.sh.shape[1] - 1)
        else:
            width = (isqrt(len(self._splats) - 1) // 4 + 1) * 4
        return encode_image(self.pixels[name], width)

    def _add_means(self) -> None:
        logs = _signed_logs(self._splats.means)
        low, high = logs.min(axis=0), logs.max(axis=0)
        words = np.rint(MAX_POSITION * fractions_of(logs, low, high)).astype(np.uint16)
        self.pixels |= {MEANS_LOW: words & 255, MEANS_HIGH: words >> 8}
        self.meta["means"] = {"mins": low.tolist(), "maxs": high.tolist(), "files": [MEANS_LOW, MEANS_HIGH]}

    def _add_quats(self) -> None:
        kept, dropped = drop_largest(self._splats.quats)
        self.pixels[QUATS] = np.column_stack([to_bytes(255 * (kept / 2**0.5 + 0.5)), to_bytes(252 + dropped)])
        self.meta["quats"] = {"files": [QUATS]}

    def _add_scales(self) -> None:
        logs = log_sizes_of(self._splats)
        # An error in an axis changes the splat's outline in the two planes that the axis lies in.
        outlines = self._angles * (self._angles.sum(axis=1, keepdims=True) - self._angles)
        weights = outlines * np.square(self._opacities)[:, None]
        book, codes = codebook(logs, weights, -np.inf, np.log(MAX_ORDINARY_SIZE * self._check.typical_size))
        rows = rows_outside(book[codes] - logs, -MAX_UNCHECKED_ERROR, MAX_UNCHECKED_ERROR)
        self._check.check_sizes(rows, np.exp(book[codes[rows]]), "SOG holds only 256 different sizes")
        self.pixels[SCALES] = codes
        self.meta["scales"] = {"codebook": book.tolist(), "files": [SCALES]}

    def _add_colors(self) -> None:
        dc = self._splats.sh[:, 0]
        weights = self._areas * np.square(self._opacities)
        book, codes = codebook(dc, weights[:, None], -MAX_ORDINARY_DC, MAX_ORDINARY_DC)
        rows = rows_outside(book[codes] - dc, -MAX_UNCHECKED_ERROR, MAX_UNCHECKED_ERROR)
        sh = self._splats.sh[rows]
        sh[:, 0] = book[codes[rows]]
        self._check.check_colors(rows, sh, "SOG holds only 256 different values of base colour")
        self._check.check_haze("SOG")
        self.pixels[COLORS] = np.column_stack([codes, to_bytes(255 * self._splats.opacities)])
        self.meta["sh0"] = {"codebook": book.tolist(), "files": [COLORS]}

    def add_higher_sh(self, progress: Progress) -> None:
        """Add the palette of higher SH, and each splat's label."""
        splats = self._splats
        rest = splats.sh[:, 1:].reshape(len(splats), -1)
        weights = self._opacities * self._areas**0.25  # splat-transform's measure of how much a splat shows
        size = min(2 ** int(np.log2(len(splats))), MAX_PALETTE_SIZE)
        centres, labels = palette(rest, weights, size, progress)
        book, codes = codebook(centres, np.ones(1), -MAX_ORDINARY_SH, MAX_ORDINARY_SH)

        # A palette changes every splat a little, by design. Only the outliers are checked.
        rows = rows_outside(rest, -MAX_ORDINARY_SH, MAX_ORDINARY_SH)
        sh = splats.sh[rows]
        sh[:, 1:] = book[codes[labels[rows]]].reshape(sh[:, 1:].shape)
        self._check.check_colors(rows, sh, "SOG holds only 256 different values of higher SH")

        self.pixels[PALETTE] = codes.reshape(-1, 3)
        self.pixels[LABELS] = np.column_stack([labels & 255, labels >> 8, np.zeros_like(labels)])
        self.meta["shN"] = {
            "count": len(centres),
            "bands": splats.sh_degree,
            "codebook": book.tolist(),
            "files": [PALETTE, LABELS],
        }


WRITER = Writer(write, max_degree=MAX_DEGREE, up=Y_DOWN, stores_record=True)
