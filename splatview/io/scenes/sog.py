"""PlayCanvas's SOG, versions 1 to 3: a meta.json and lossless images, in a folder or a ZIP."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...errors import FormatError
from ...splats import SH_COUNTS, Floats, Splats, sigmoid
from ..companions import Archive, Folder, open_archive
from ..document import Json
from .draft import ANTIALIASED, Draft
from .packing import BYTES, lerp, smallest_three
from .progress import Progress
from .request import Request
from .sog_images import Pixels, SogImage

META = "meta.json"
MAX_META = 1 << 24
PALETTE_ROW = 64  # entries
CHANNELS = np.arange(3) * 256  # where each channel's table starts


class Survey(NamedTuple):
    """What a SOG declares."""

    count: int  # type: ignore[assignment]
    degree: int
    settings: dict[str, Any]


def read(path: Path, request: Request) -> Draft:
    """The splats of a meta.json or a .sog, in their stored order."""
    return unpack(path, request.part(0, 0.5)).draft(slice(None), request.part(0.5, 1))


def unpack(path: Path, request: Request) -> "Unpacked":
    with _opened(path) as (meta, source):
        return Unpacked(meta, source, request)


def survey(path: Path, request: Request) -> Survey:
    """It reads no image."""
    with _opened(path) as (meta, source):
        return _survey(meta, source, request)


@contextmanager
def _opened(path: Path) -> Iterator[tuple[Json, Folder | Archive]]:
    with open(path, "rb") as file:
        zipped = file.read(2) == b"PK"
    if zipped:
        with open_archive(path, META) as archive:
            yield Json.parse(archive.read(META, MAX_META)), archive
    else:
        yield Json.parse(path.read_bytes()), Folder(path.parent)


def _version(meta: Json) -> int:
    if (version := meta.get("version", 1).value) not in (1, 2, 3):
        raise FormatError(f"unknown SOG version {version!r}; versions 1 to 3 are read")
    return int(version)


def _survey(meta: Json, source: Folder | Archive, request: Request) -> Survey:
    count = (meta["means"]["shape"].at(0) if _version(meta) == 1 else meta["count"]).whole()
    if count and isinstance(source, Folder):
        request.include(*map(source.locate, _image_names(meta).values()))
    model, settings = meta.get("model", "").value, dict[str, Any]()
    if model == "antialiased" or meta.get("antialias", False).value is True:
        settings |= ANTIALIASED
    if model == "2dgs":
        settings["kernel"] = "disc"
    return Survey(count, min(meta["shN"].get("bands", 3).whole(), 4) if "shN" in meta else 0, settings)


class Unpacked:
    """A SOG's pixels, from which any of its splats can be made. At degree 3 they take a tenth the room."""

    def __init__(self, meta: Json, source: Folder | Archive, request: Request) -> None:
        self._version = version = _version(meta)
        count, declared_degree, self._settings = _survey(meta, source, request)
        self.count, self._degree, self._pixels = count, 0, dict[str, Pixels]()
        if count == 0:
            return
        self._range = meta["means"]["mins"].numbers(3), meta["means"]["maxs"].numbers(3)
        self._scales = np.exp(_tables(meta["scales"], version, 3))
        self._colors = _tables(meta["sh0"], version, 4)
        self._alphas = np.array([sigmoid(self._colors[3]), BYTES / 255, (BYTES / 204) ** 2])[version - 1]
        self._rest = _tables(meta["shN"], version, 1)[0] if "shN" in meta else np.empty(0, np.float32)

        images = {}
        for role, name in _image_names(meta).items():
            image = images[role] = SogImage(source, name, count * (SH_COUNTS[-1] if role == "palette" else 1))
            if (held := image.width * image.height) < count and role != "palette":
                raise FormatError(f"{name!r} is too small: it holds {held:,} of {count:,} splats")
            # Once an image bears the count out, and before the next is opened.
            request.admit(count, declared_degree)
            request.spend(held * (16 if role == "palette" else 4), "its images")
        self._degree = _degree(meta["shN"], images["palette"]) if "shN" in meta else 0
        pixels = _decode_images(images, request)
        if self._degree:
            # With room for the constant term, so that a splat's SH is one row to copy.
            entries = pixels.pop("palette").reshape(-1, SH_COUNTS[self._degree] - 1, 4)
            self._palette = np.pad(entries[..., :3], ((0, 0), (1, 0), (0, 0)))
            pixels["labels"] = _labels(pixels["labels"][:count], version, len(self._palette))
        self._pixels = {role: values[:count] for role, values in pixels.items()}

    def __getitem__(self, rows: NDArray[np.int64]) -> Splats:
        """Invalid splats are made invisible, since to drop them would move the rows of others."""
        with np.errstate(all="ignore"):
            return self.draft(rows).finish(keep_rows=True)

    def draft(self, rows: slice | NDArray[np.int64], progress: Progress | None = None) -> Draft:
        """Without progress it is one block: a thread beside the renderer's should seldom take the GIL."""
        pixels = {
            role: values[rows] if isinstance(rows, slice) else values.take(rows, axis=0)
            for role, values in self._pixels.items()
        }
        draft = Draft.zeros(len(pixels.get("low", ())), self._degree)
        draft.settings |= self._settings
        # For a few splats, it is quicker to expand only the entries that they use.
        palette = self._rest.take(self._palette) if self._degree and len(draft) > len(self._palette) else None
        for some in progress.blocks(len(draft)) if progress else [slice(None)]:
            block = {role: values[some] for role, values in pixels.items()}
            logs = lerp(*self._range, (block["low"][:, :3] + 256.0 * block["high"][:, :3]) / 65535)
            draft.means[some] = np.copysign(np.expm1(abs(logs)), logs)
            draft.quats[some] = (
                _exponential_map(block) if self._version == 3 else _smallest_three(block["quats"])
            )
            draft.scales[some] = self._scales.take(block["scales"][:, :3] + CHANNELS)
            draft.opacities[some] = self._alphas.take(block["sh0"][:, 3])
            if palette is not None:
                palette.take(block["labels"], 0, draft.sh[some], "clip")
            elif self._degree:
                self._rest.take(self._palette.take(block["labels"], 0), None, draft.sh[some], "clip")
            draft.sh[some, 0] = self._colors.take(block["sh0"][:, :3] + CHANNELS)
        return draft


def _image_names(meta: Json) -> dict[str, str]:
    places = {"low": ("means", 0), "high": ("means", 1), "scales": ("scales", 0), "sh0": ("sh0", 0)}
    if _version(meta) < 3 or "quats" in meta:
        places["quats"] = "quats", 0
    if "shN" in meta:
        places |= {"labels": ("shN", 1), "palette": ("shN", 0)}
    return {role: meta[entry]["files"].at(index).text() for role, (entry, index) in places.items()}


def _decode_images(images: dict[str, SogImage], request: Request) -> dict[str, Pixels]:
    pixels: dict[str, Pixels] = {}
    with ThreadPoolExecutor() as pool:
        for role, values in zip(images, pool.map(SogImage.decode, images.values()), strict=True):
            pixels[role] = values
            request.report(len(pixels) / len(images))
    return pixels


def _degree(entry: Json, palette: SogImage) -> int:
    widths = [PALETTE_ROW * (count - 1) for count in SH_COUNTS]
    if palette.width not in widths:
        raise FormatError(f"{palette.name!r} is {palette.width} pixels wide, not one of {widths[1:]}")
    degree = widths.index(palette.width)
    if entry.get("bands", degree).whole() != degree:
        raise entry["bands"].wrong(f"{degree}, to suit the width of {palette.name!r}")
    return degree


def _codebook(entry: Json) -> NDArray[np.float64]:
    book = entry["codebook"]
    if book.at(0).value is not None:
        return book.numbers(256)
    # Old writers stored null for minus infinity; this is the PlayCanvas engine's substitute.
    values = Json([0, *book.value[1:]], book.place).numbers(256)
    values[0] = values[1] + (values[1] - values[255]) / 255
    return values


def _tables(entry: Json, version: int, channels: int) -> Floats:
    """(channels, 256): what each byte stands for in each channel."""
    if version > 1:
        return np.tile(_codebook(entry), (channels, 1)).astype(np.float32)
    low, high = entry["mins"].numbers(channels, 1), entry["maxs"].numbers(channels, 1)
    return lerp(low, high, BYTES / 255).astype(np.float32)


def _labels(pixels: Pixels, version: int, entries: int) -> NDArray[Any]:
    labels = pixels.view("<u4")[:, 0] & (0xFFFFFF if version == 3 else 0xFFFF)
    if labels.max() >= entries:
        raise FormatError(f"a splat uses SH palette entry {labels.max():,}, of only {entries:,}")
    return labels


def _smallest_three(pixels: Pixels) -> NDArray[Any]:
    kept = (pixels[:, :3] / np.float32(255) - 0.5) * 2**0.5
    # Any other alpha is invalid; a zero quaternion gets that splat dropped.
    return smallest_three(kept, pixels[:, 3] & 3) * (pixels[:, 3:] >= 252)


def _exponential_map(block: dict[str, Pixels]) -> NDArray[Any]:
    if "quats" in block:
        stored = block["quats"][:, :3]
    else:
        stored = np.column_stack([block[role][:, 3] for role in ("low", "high", "scales")])
    vector = (stored - np.float32(128)) / 127
    length = np.sqrt(np.einsum("ij,ij->i", vector, vector))[:, None]
    return np.hstack([np.cos(length * (np.pi / 2)), vector * np.sinc(length / 2) * (np.pi / 2)])
