"""The splats of one glTF primitive, from its accessors or its embedded SPZ."""

from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...errors import FormatError
from ...splats import KERNELS, sigmoid
from ...splats.color_spaces import srgb_from_linear
from ...splats.harmonics import dc_of
from ..document import Json
from . import spz
from .draft import Draft
from .gltf_container import GltfFile, checked_indices
from .packing import wxyz
from .request import Request
from .spz_streams import read_header

EXTENSION = "KHR_gaussian_splatting"
SPZ_EXTENSION = "KHR_gaussian_splatting_compression_spz_2"
OLD_SPZ_EXTENSION = "KHR_spz_gaussian_splats_compression"
SRGB, LINEAR = "srgb_rec709_display", "lin_rec709_display"


def sh_names(degree: int) -> list[str]:
    """Return the short names of the SH attributes, in the order of `Splats.sh`."""
    return [f"SH_DEGREE_{band}_COEF_{n}" for band in range(degree + 1) for n in range(2 * band + 1)]


def is_splats(primitive: Json) -> bool:
    return any(name in primitive.get("extensions", {}) for name in (EXTENSION, OLD_SPZ_EXTENSION))


def other_attributes(primitive: Json) -> list[str]:
    """Return the names of a primitive's attributes that splats do not use."""
    used = {"POSITION", "COLOR_0", "ROTATION", "SCALE", "OPACITY", *sh_names(4)}
    return [name for name in primitive.get("attributes", {}).names() if _short_name(name) not in used]


def _short_name(attribute: str) -> str:
    """Return an attribute's name without the extension's prefix, or the underscore that drafts had."""
    return attribute.removeprefix(f"{EXTENSION}:").lstrip("_")


def _embedded_spz(file: GltfFile, primitive: Json) -> memoryview | None:
    outer = primitive["extensions"]
    inner = outer.get(EXTENSION, {}).get("extensions", {})
    for owner, name in (inner, SPZ_EXTENSION), (outer, SPZ_EXTENSION), (outer, OLD_SPZ_EXTENSION):
        if name in owner:
            return file.view(owner[name]["bufferView"])
    return None


def count_of(file: GltfFile, primitive: Json) -> int:
    """Return the number of splats that a primitive declares."""
    if (packed := _embedded_spz(file, primitive)) is not None:
        return read_header(packed).count
    index = primitive["indices"] if "indices" in primitive else primitive["attributes"]["POSITION"]
    return file.entry("accessors", index)["count"].whole()


def checked_degree(file: GltfFile, primitive: Json) -> int:
    """Return a primitive's SH degree, after checking that the file holds its data."""
    if "KHR_draco_mesh_compression" in primitive["extensions"]:
        raise FormatError("it needs KHR_draco_mesh_compression, which is not read; export it without Draco")
    if (packed := _embedded_spz(file, primitive)) is not None:
        return read_header(packed).degree
    return _Attributes(file, primitive).degree


def decode(file: GltfFile, primitive: Json, request: Request) -> Draft:
    """Return a primitive's splats, in its mesh's own coordinates."""
    options = primitive["extensions"].get(EXTENSION, {})
    kernel, space = options.get("kernel", "ellipse").text(), options.get("colorSpace", "").text()
    if (packed := _embedded_spz(file, primitive)) is not None:
        draft, _ = spz.decode(packed, request)
        draft.record = None  # The glTF's nodes say how the splats stand, whoever wrote the SPZ.
    else:
        draft = _from_attributes(_Attributes(file, primitive), space, request)
    if kernel in KERNELS:
        draft.settings["kernel"] = kernel
    else:
        draft.warnings.append(f"its kernel, {kernel!r}, is unknown; the splats are drawn as plain Gaussians")
    if space == LINEAR:
        draft.settings["color_space"] = "linear"
    elif space not in ("", SRGB):
        draft.warnings.append(f"its colour space, {space!r}, is unknown; the colours are drawn as stored")
    return draft


class _Attributes:
    """A primitive's attributes, by their short names."""

    def __init__(self, file: GltfFile, primitive: Json) -> None:
        self._file, self._primitive, self._place = file, primitive, primitive.place
        listed = primitive["attributes"]
        self._indices = {_short_name(name): listed[name] for name in listed.names()}
        self._count = len(file.stored(listed["POSITION"], 3))
        self.degree = max((band for band in range(1, 5) if f"SH_DEGREE_{band}_COEF_0" in self), default=0)

    @cached_property
    def _drawn(self) -> Any:
        """The rows that the primitive draws."""
        if "indices" not in self._primitive:
            return slice(None)
        return checked_indices(
            self._file.accessor(self._primitive["indices"], 1), self._count, self._primitive
        )

    def __contains__(self, name: str) -> bool:
        return name in self._indices

    def get(self, name: str, *widths: int) -> NDArray[Any]:
        """Return an attribute's drawn rows. A row must have one of these numbers of components."""
        if name not in self:
            raise FormatError(f"{self._place} has no {name} attribute")
        values = self._file.accessor(self._indices[name], *widths)
        if len(values) != self._count:
            raise FormatError(f"{self._place} has {len(values):,} of {name} for {self._count:,} splats")
        return values[self._drawn]


def _from_attributes(attributes: _Attributes, space: str, request: Request) -> Draft:
    degree = attributes.degree
    sh = [_constant_term(attributes, space), *(attributes.get(name, 3) for name in sh_names(degree)[1:])]
    draft = Draft.zeros(len(sh[0]), degree)
    draft.means[:] = attributes.get("POSITION", 3)
    draft.quats[:] = wxyz(attributes.get("ROTATION", 4))
    draft.scales[:] = attributes.get("SCALE", 3)
    # Drafts stored logarithms. A stray negative among linear sizes is damage, and is dropped later.
    if np.count_nonzero(draft.scales < 0) > draft.scales.size / 100:
        np.exp(draft.scales, out=draft.scales)
    if "OPACITY" in attributes or "COLOR_0" not in attributes:
        draft.opacities[:] = _fractions(attributes.get("OPACITY", 1))[:, 0]
    else:
        draft.opacities[:] = _fractions(attributes.get("COLOR_0", 4))[:, 3]
    if np.count_nonzero((draft.opacities < 0) | (draft.opacities > 2)) > len(draft) / 100:
        draft.opacities = sigmoid(draft.opacities)
        draft.warnings.append("its opacities do not lie in 0..1, as glTF's must, so they are read as logits")
    for rows in request.blocks(len(draft)):
        np.stack([coefficient[rows] for coefficient in sh], axis=1, out=draft.sh[rows])
    return draft


def _fractions(values: NDArray[Any]) -> NDArray[Any]:
    """Return colours or opacities from 0 to 1, even where a writer forgot to mark integers normalised."""
    return values if values.dtype.kind == "f" else values / np.iinfo(values.dtype).max


def _constant_term(attributes: _Attributes, space: str) -> NDArray[Any]:
    """Return the (N, 3) SH coefficients of degree 0."""
    if "SH_DEGREE_0_COEF_0" in attributes or "COLOR_0" not in attributes:
        return attributes.get("SH_DEGREE_0_COEF_0", 3)
    colors = _fractions(attributes.get("COLOR_0", 3, 4))[:, :3]
    # COLOR_0 is linear light, except in drafts. Those name no colour space, and hold the splat's own colour.
    if space == SRGB:
        colors = srgb_from_linear(colors)
    return dc_of(colors)
