"""Training checkpoints of gsplat, splatfacto, INRIA and 3DGRUT, read without PyTorch."""

import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...errors import FormatError
from ...splats import SH_COUNTS, Splats
from ...splats.params import activate, colour_names
from ..companions import Archive, open_archive
from ..diagnosis import naming, needs_network
from .draft import Draft
from .request import Request
from .torch_pickle import FLOATS, Tensor, parse

PICKLE = "data.pkl"
MAX_PICKLE_BYTES = 1 << 21  # a trainer's takes some tens of kilobytes
INRIA_ORDER = "means", "sh0", "shN", "scales", "quats", "opacities"
THREEDGRUT_NAMES = {
    "means": "positions",
    "quats": "rotation",
    "scales": "scale",
    "opacities": "density",
    "sh0": "features_albedo",
    "shN": "features_specular",
}
GSPLAT_RANK = re.compile(r"(?P<prefix>.*_rank)(?P<rank>[0-9]+)\.pt")
# Training on several GPUs adds "module", and older versions have no "gauss_params".
SPLATFACTO_PREFIX = re.compile(r"^(module\.)?_model\.(module\.)?(gauss_params\.)?")


@dataclass(frozen=True, slots=True)
class _Model:
    """A checkpoint's raw parameters, before their values are read, and what its layout implies."""

    tensors: dict[str, Tensor]
    up: tuple[float, float, float] = Splats.up
    active_degree: int | None = None  # the SH degree that training has reached
    kernel: str | None = None  # None where the number of scales tells it

    @property
    def stored_degree(self) -> int:
        return SH_COUNTS.index(self.tensors[colour_names(self.tensors)[1]].shape[1] + 1)


def read(path: Path, request: Request) -> Draft:
    """Read a checkpoint's splats, with those of the other ranks of the same step."""
    files = _rank_files(path)
    request.include(*files)
    models = {}
    for file in files:
        with _opened(file, path) as archive:
            models[file] = _model(parse(archive.read(PICKLE, MAX_PICKLE_BYTES)))
    counts = [model.tensors["means"].shape[0] for model in models.values()]
    request.admit(sum(counts), max(model.stored_degree for model in models.values()))
    parts = []
    for (file, model), step in zip(models.items(), request.split(counts), strict=True):
        with _opened(file, path) as archive:
            parts.append(_decode(archive, model, step))
    return Draft.join(parts)


def rank_count(folder: Path) -> int:
    """Count the GPUs of a gsplat run, from the highest rank among the checkpoints of any step."""
    matches = (GSPLAT_RANK.fullmatch(file.name) for file in folder.glob("ckpt_*_rank*.pt"))
    return 1 + max((int(match["rank"]) for match in matches if match), default=0)


def _rank_files(path: Path) -> list[Path]:
    """List the files among which gsplat shared out the scene, one for each GPU."""
    own = GSPLAT_RANK.fullmatch(path.name)
    if not own:
        return [path]
    prefix = own["prefix"]
    matches = (GSPLAT_RANK.fullmatch(file.name) for file in path.parent.iterdir())
    ranks = {int(match["rank"]): match.string for match in matches if match and match["prefix"] == prefix}
    count = 1 + max(ranks, default=0)
    if prefix.startswith("ckpt_"):
        count = max(count, rank_count(path.parent))
    for rank in range(count):
        if rank not in ranks:
            raise FormatError(
                f"the run was trained on {count} GPUs, and the part of rank {rank}, {prefix}{rank}.pt, "
                "is not beside it; copy that file, or open another step"
            )
    return [path.with_name(ranks[rank]) for rank in range(count)]


@contextmanager
def _opened(file: Path, given: Path) -> Iterator[Archive]:
    """Open one rank's archive. Errors name it, unless it is the file that the user gave."""
    blame = nullcontext() if file == given else naming(f"its other rank, {file.name!r}")
    with blame, open_archive(file, PICKLE) as archive:
        yield archive


def _decode(archive: Archive, model: _Model, request: Request) -> Draft:
    is_big_endian = "byteorder" in archive and archive.read("byteorder", 16) == b"big"
    byte_order = ">" if is_big_endian else "<"
    values = {}
    for name, tensor in model.tensors.items():
        values[name] = _values(archive, name, tensor, byte_order)
        request.report(len(values) / len(model.tensors))
    if model.active_degree is not None:
        values["shN"] = values["shN"][:, : SH_COUNTS[model.active_degree] - 1]
    arrays, kernel = activate(values)
    return Draft(**vars(arrays), settings={"kernel": model.kernel or kernel, "up": model.up})


def _model(content: Any) -> _Model:
    """Recognise the trainer by the layout of the unpickled content."""
    match content:
        case {"splats": {"features": _, "colors": _}}:
            raise needs_network("a gsplat model trained with app_opt")
        case {"splats": dict(params)} | ({"means": _} as params):
            return _Model(_checked(params))
        case {"pipeline": dict(state)}:
            params = {SPLATFACTO_PREFIX.sub("", name): value for name, value in state.items()}
            if "features_dc" not in params:
                raise needs_network("a nerfstudio model other than splatfacto")
            return _Model(_checked(params), up=(0, 0, 1))
        case {"positions": _, "features": _}:
            raise needs_network("a 3DGRUT model with neural harmonic textures")
        case {"positions": _, "n_active_features": int(degree)} if 0 <= degree < len(SH_COUNTS):
            params = {ours: content.get(theirs) for ours, theirs in THREEDGRUT_NAMES.items()}
            params["shN"] = _split_into_colours(params["shN"])
            return _Model(_checked(params), active_degree=degree, kernel="ray")
        case [[int(degree), *rest], int()] if 0 <= degree < len(SH_COUNTS) and len(rest) > len(INRIA_ORDER):
            return _Model(_checked(dict(zip(INRIA_ORDER, rest, strict=False))), active_degree=degree)
        case [[Tensor(shape=[_, 3]), Tensor(shape=[_, _, 3]), *_], int()]:  # anchors, and their offsets
            raise needs_network("a Scaffold-GS model")
    raise FormatError("it is a PyTorch file, but not a checkpoint of gsplat, splatfacto, INRIA or 3DGRUT")


def _split_into_colours(tensor: Any) -> Any:
    """View an (N, 3K) tensor as (N, K, 3). Anything else is left for _checked to refuse."""
    match tensor:
        case Tensor(shape=[count, width], strides=[row_step, step]) if width % 3 == 0:
            return replace(tensor, shape=(count, width // 3, 3), strides=(row_step, 3 * step, step))
    return tensor


def _checked(params: dict[str, Any]) -> dict[str, Tensor]:
    """Return the tensors that splats need, after checking their shapes and types."""
    constant, higher = colour_names(params)
    row_shapes: dict[str, list[tuple[int, ...]]] = {
        "means": [(3,)],
        "quats": [(4,)],
        "scales": [(3,), (2,)],
        "opacities": [(), (1,)],
        constant: [(1, 3), (3,)],
        higher: [(count - 1, 3) for count in SH_COUNTS],
    }
    for name, shapes in row_shapes.items():
        if not isinstance(tensor := params.get(name), Tensor) or not tensor.shape:
            raise FormatError(f"the checkpoint has no tensor of {name}")
        if tensor.shape[1:] not in shapes or tensor.shape[0] != params["means"].shape[0]:
            raise FormatError(f"its {name} have shape {tensor.shape}, which does not suit its splats")
        if tensor.type not in FLOATS:
            raise FormatError(f"its {name} are in a {tensor.type}; float16, float32 and float64 are read")
    return {name: params[name] for name in row_shapes}


def _values(archive: Archive, name: str, tensor: Tensor, byte_order: str) -> NDArray[Any]:
    """Read a tensor from its storage, which it may share with others."""
    kind = np.dtype(byte_order + FLOATS[tensor.type])
    if 0 in tensor.shape:
        return np.empty(tensor.shape, kind)
    last = tensor.offset + sum(
        (size - 1) * step for size, step in zip(tensor.shape, tensor.strides, strict=True)
    )
    data = archive.read(f"data/{tensor.storage}", sys.maxsize)
    if last >= (held := len(data) // kind.itemsize):
        raise FormatError(f"its {name} reach value {last:,} of a storage that holds {held:,}")
    strides = [step * kind.itemsize for step in tensor.strides]
    return np.ndarray(tensor.shape, kind, data, tensor.offset * kind.itemsize, strides)
