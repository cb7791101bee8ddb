"""Reading PlayCanvas's SOG, versions 1 to 3: a meta.json and lossless images, in a folder or a ZIP.

Splat i is pixel i of each image. Most bytes are indices into codebooks of 256 numbers, which meta.json holds.
The higher SH are in a palette image, and each splat has the label of one of its entries.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...common.threads import ThreadPool
from ...errors import FormatError
from ...splats import SH_COUNTS, Floats, Splats, sigmoid
from ..companions import Archive, Folder, open_archive
from ..document import Json
from .draft import ANTIALIASED, Draft
from .packing import BYTES, lerp, smallest_three
from .progress import BLOCK, Progress
from .record import RECORD_KEY
from .request import Request
from .sog_images import Pixels, SogImage

META = "meta.json"
MAX_META_BYTES = 1 << 24
PALETTE_ROW = 64  # entries in a row of the palette image
TABLE_STARTS = np.arange(3) * 256  # where each channel starts in a flattened (3, 256) table


class Survey(NamedTuple):
    """What a SOG's meta.json declares: its number of splats, its SH degree and its settings."""

    count: int  # type: ignore[assignment]
    degree: int
    settings: dict[str, Any]


def read(path: Path, request: Request) -> Draft:
    """Read the splats of a meta.json or a .sog, in their stored order."""
    return unpack(path, request.part(0, 0.5)).draft(slice(None), request.part(0.5, 1))


def unpack(path: Path, request: Request) -> "SogPixels":
    """Decode a SOG's images, without making splats of them yet."""
    with _opened(path) as (meta, source):
        return SogPixels(meta, source, request)


def survey(path: Path, request: Request) -> Survey:
    """Return what a SOG declares, without reading any image."""
    with _opened(path) as (meta, source):
        return _survey(meta, source, request)


@contextmanager
def _opened(path: Path) -> Iterator[tuple[Json, Folder | Archive]]:
    with open(path, "rb") as file:
        zipped = file.read(2) == b"PK"
    if zipped:
        with open_archive(path, META) as archive:
            yield Json.parse(archive.read(META, MAX_META_BYTES)), archive
    else:
        yield Json.parse(path.read_bytes()), Folder(path.parent)


def _version(meta: Json) -> int:
    if (version := meta.get("version", 1).value) not in (1, 2, 3):
        raise FormatError(f"unknown SOG version {version!r}; versions 1 to 3 are read")
    return int(version)


def _survey(meta: Json, source: Folder | Archive, request: Request) -> Survey:
    count = meta["means"]["shape"].at(0).whole() if _version(meta) == 1 else meta["count"].whole()
    if count and isinstance(source, Folder):
        request.include(*map(source.locate, _image_names(meta).values()))
    model, settings = meta.get("model", "").value, dict[str, Any]()
    if model == "antialiased" or meta.get("antialias", False).value is True:
        settings |= ANTIALIASED
    if model == "2dgs":
        settings["kernel"] = "disc"
    degree = min(meta["shN"].get("bands", 3).whole(), 4) if "shN" in meta else 0
    return Survey(count, degree, settings)


class SogPixels:
    """A SOG's decoded images, from which any of its splats can be made.

    At SH degree 3 the pixels take a tenth of the memory of the splats, so streamed chunks are kept this way.

    Attributes:
        count: The number of splats.
    """

    def __init__(self, meta: Json, source: Folder | Archive, request: Request) -> None:
        self._version = version = _version(meta)
        self.count, declared_degree, self._settings = _survey(meta, source, request)
        if "comments" in meta:
            self._settings["comments"] = _comments(meta["comments"])
        self._record: Json | None = None
        if RECORD_KEY in meta:
            self._record = meta[RECORD_KEY]
        self._unread = [f"{key!r} data" for key in ("extras", "blind") if key in meta]
        self._degree = 0
        self._pixels: dict[str, Pixels] = {}
        if self.count == 0:
            return
        self._log_range = meta["means"]["mins"].numbers(3), meta["means"]["maxs"].numbers(3)
        self._scales = np.exp(_tables(meta["scales"], version, 3))
        self._colors = _tables(meta["sh0"], version, 4)
        self._alphas = _alpha_table(version, self._colors[3])
        self._rest = _tables(meta["shN"], version, 1)[0] if "shN" in meta else np.empty(0, np.float32)

        images = self._open_images(meta, source, declared_degree, request)
        if "shN" in meta:
            self._degree = _degree(meta["shN"], images["palette"])
        pixels = _decode_images(images, request)
        if self._degree:
            # Each entry gets room for the constant term, so that a splat's SH are one row to copy.
            entries = pixels.pop("palette").reshape(-1, SH_COUNTS[self._degree] - 1, 4)
            self._palette = np.pad(entries[..., :3], ((0, 0), (1, 0), (0, 0)))
            pixels["labels"] = _labels(pixels["labels"][: self.count], version, len(self._palette))
        self._pixels = {role: values[: self.count] for role, values in pixels.items()}

    def _open_images(
        self, meta: Json, source: Folder | Archive, degree: int, request: Request
    ) -> dict[str, SogImage]:
        images = {}
        for role, name in _image_names(meta).items():
            is_palette = role == "palette"
            image = SogImage(source, name, self.count * SH_COUNTS[-1] if is_palette else self.count)
            held = image.width * image.height
            if held < self.count and not is_palette:
                raise FormatError(f"{name!r} is too small: it holds {held:,} of {self.count:,} splats")
            # The limits are checked once an image has confirmed the count, and before the next is opened.
            request.admit(self.count, degree)
            request.spend(16 * held if is_palette else 4 * held, "its images")
            images[role] = image
        return images

    def __getitem__(self, rows: NDArray[np.int64]) -> Splats:
        """Return these splats. Invalid ones are made invisible, so that the others keep their rows."""
        with np.errstate(all="ignore"):
            return self.draft(rows).finish(keep_rows=True)

    def draft(self, rows: slice | NDArray[np.int64], progress: Progress | None = None) -> Draft:
        """Decode these splats.

        Without `progress` they are decoded as one block, so that a thread that streams chunks beside the
        renderer seldom needs the GIL.
        """
        pixels = {
            role: values[rows] if isinstance(rows, slice) else values.take(rows, axis=0)
            for role, values in self._pixels.items()
        }
        draft = Draft.zeros(len(pixels["low"]) if pixels else 0, self._degree)
        draft.settings |= self._settings
        draft.record, draft.unread = self._record, list(self._unread)
        if not pixels:
            return draft
        # For many splats it is quicker to look up the whole palette in the codebook once.
        palette = self._rest.take(self._palette) if self._degree and len(draft) > len(self._palette) else None
        for some in progress.blocks(len(draft)) if progress else [slice(None)]:
            block = {role: values[some] for role, values in pixels.items()}
            logs = lerp(*self._log_range, (block["low"][:, :3] + 256.0 * block["high"][:, :3]) / 65535)
            draft.means[some] = np.copysign(np.expm1(abs(logs)), logs)
            if self._version == 3:
                draft.quats[some] = _exponential_map(block)
            else:
                draft.quats[some] = _smallest_three(block["quats"])
            draft.scales[some] = self._scales.take(block["scales"][:, :3] + TABLE_STARTS)
            draft.opacities[some] = self._alphas.take(block["sh0"][:, 3])
            # The indices are known to be valid. With mode="clip", take writes straight into `out`.
            if palette is not None:
                palette.take(block["labels"], axis=0, out=draft.sh[some], mode="clip")
            elif self._degree:
                self._look_up_sh(block["labels"], draft.sh[some])
            draft.sh[some, 0] = self._colors.take(block["sh0"][:, :3] + TABLE_STARTS)
        return draft

    def _look_up_sh(self, labels: NDArray[Any], out: Floats) -> None:
        """Write the SH of these palette entries, a few at a time.

        NumPy widens each byte to an index of eight, and holds the GIL while it frees that large array.
        """
        codes = self._palette.take(labels, axis=0)
        for first in range(0, len(codes), BLOCK):
            rows = slice(first, first + BLOCK)
            self._rest.take(codes[rows], out=out[rows], mode="clip")


def _comments(entry: Json) -> tuple[str, ...]:
    return tuple(line for comment in entry.entries() for line in comment.text().splitlines())


def _alpha_table(version: int, logits: Floats) -> NDArray[Any]:
    """Return the opacity for each alpha byte. Version 3 reaches 1.5625, for merged splats."""
    if version == 1:
        return sigmoid(logits)
    return BYTES / 255 if version == 2 else (BYTES / 204) ** 2


def _image_names(meta: Json) -> dict[str, str]:
    """Return the file name of each image by its role. "low" and "high" are the two bytes of the centres."""
    places = {"low": ("means", 0), "high": ("means", 1), "scales": ("scales", 0), "sh0": ("sh0", 0)}
    if _version(meta) < 3 or "quats" in meta:
        places["quats"] = "quats", 0
    if "shN" in meta:
        places |= {"labels": ("shN", 1), "palette": ("shN", 0)}
    return {role: meta[entry]["files"].at(index).text() for role, (entry, index) in places.items()}


def _decode_images(images: dict[str, SogImage], request: Request) -> dict[str, Pixels]:
    pixels: dict[str, Pixels] = {}
    with ThreadPool() as pool:
        for role, values in zip(images, pool.map(SogImage.decode, images.values()), strict=True):
            pixels[role] = values
            request.report(len(pixels) / len(images))
    return pixels


def _degree(entry: Json, palette: SogImage) -> int:
    """Return the SH degree, which the palette's width gives."""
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
    """Return (channels, 256): what each byte stands for. Version 1 has ranges in place of a codebook."""
    if version > 1:
        return np.tile(_codebook(entry), (channels, 1)).astype(np.float32)
    low, high = entry["mins"].numbers(channels, 1), entry["maxs"].numbers(channels, 1)
    return lerp(low, high, BYTES / 255).astype(np.float32)


def _labels(pixels: Pixels, version: int, entries: int) -> NDArray[Any]:
    """Return each splat's palette entry, which takes two bytes of its pixel, or three in version 3."""
    labels = pixels.view("<u4")[:, 0] & (0xFFFFFF if version == 3 else 0xFFFF)
    if labels.max() >= entries:
        raise FormatError(f"a splat uses SH palette entry {labels.max():,}, of only {entries:,}")
    return labels


def _smallest_three(pixels: Pixels) -> NDArray[Any]:
    """Return the rotations of versions 1 and 2. Alpha is 252 plus the index of the dropped component."""
    kept = (pixels[:, :3] / np.float32(255) - 0.5) * 2**0.5
    quats = smallest_three(kept, pixels[:, 3] & 3)
    quats[pixels[:, 3] < 252] = 0  # A zero quaternion marks the splat as invalid.
    return quats


def _exponential_map(block: dict[str, Pixels]) -> NDArray[Any]:
    """Return the rotations of version 3, which are vectors along the axis, of length 1 for half a turn.

    splat-transform gives them an image. The specification puts them in the alpha of three other images.
    """
    if "quats" in block:
        stored = block["quats"][:, :3]
    else:
        stored = np.column_stack([block[role][:, 3] for role in ("low", "high", "scales")])
    vector = (stored - np.float32(128)) / 127
    length = np.sqrt(np.einsum("ij,ij->i", vector, vector))[:, None]
    return np.hstack([np.cos(length * (np.pi / 2)), vector * np.sinc(length / 2) * (np.pi / 2)])
