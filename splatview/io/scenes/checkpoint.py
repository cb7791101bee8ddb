"""Training checkpoints of gsplat, splatfacto and INRIA, read without PyTorch."""

import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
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
MAX_PICKLE = 1 << 21  # a trainer's takes some tens of kilobytes
INRIA_ORDER = "means", "sh0", "shN", "scales", "quats", "opacities"
# Training on several GPUs adds "module", and older versions have no "gauss_params".
SPLATFACTO_PREFIX = re.compile(r"^(module\.)?_model\.(module\.)?(gauss_params\.)?")


@dataclass(frozen=True)
class _Model:
    tensors: dict[str, Tensor]
    up: tuple[float, float, float] = Splats.up
    active_degree: int | None = None  # how far training has got

    @property
    def stored_degree(self) -> int:
        return SH_COUNTS.index(self.tensors[colour_names(self.tensors)[1]].shape[1] + 1)


def read(path: Path, request: Request) -> Draft:
    ranks = _ranks(path)
    request.include(*ranks.values())
    models = {}
    for file in ranks.values():
        with _opened(file, path) as archive:
            models[file] = _model(parse(archive.read(PICKLE, MAX_PICKLE)))
    counts = [model.tensors["means"].shape[0] for model in models.values()]
    request.admit(sum(counts), max(model.stored_degree for model in models.values()))
    parts = []
    for (file, model), step in zip(models.items(), request.split(counts), strict=True):
        with _opened(file, path) as archive:
            parts.append(_decode(archive, model, step))
    draft = Draft.join(parts)
    if max(ranks) >= len(ranks):
        missing = min(set(range(len(ranks))) - set(ranks))
        draft.warnings.append(f"the file of rank {missing} is not beside it, so part of the scene is missing")
    return draft


def _ranks(path: Path) -> dict[int, Path]:
    """The files among which gsplat shared out the scene, one for each GPU."""
    if not (own := re.fullmatch(r"(.*_rank)[0-9]+\.pt", path.name)):
        return {0: path}
    found = (re.fullmatch(rf"{re.escape(own[1])}([0-9]+)\.pt", file.name) for file in path.parent.iterdir())
    return dict(sorted((int(rank[1]), path.with_name(rank[0])) for rank in found if rank)) or {0: path}


@contextmanager
def _opened(file: Path, given: Path) -> Iterator[Archive]:
    blame = nullcontext() if file == given else naming(f"its other rank, {file.name!r}")
    with blame, open_archive(file, PICKLE) as archive:
        yield archive


def _decode(archive: Archive, model: _Model, request: Request) -> Draft:
    order = ">" if "byteorder" in archive and archive.read("byteorder", 16) == b"big" else "<"
    values = {}
    for name, tensor in model.tensors.items():
        values[name] = _values(archive, name, tensor, order)
        request.report(len(values) / len(model.tensors))
    if model.active_degree is not None:
        values["shN"] = values["shN"][:, : SH_COUNTS[model.active_degree] - 1]
    arrays, kernel = activate(values)
    return Draft(**vars(arrays), settings={"kernel": kernel, "up": model.up})


def _model(content: Any) -> _Model:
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
        case [[int(degree), *rest], int()] if 0 <= degree < len(SH_COUNTS) and len(rest) > len(INRIA_ORDER):
            return _Model(_checked(dict(zip(INRIA_ORDER, rest, strict=False))), active_degree=degree)
        case [[Tensor(shape=[_, 3]), Tensor(shape=[_, _, 3]), *_], int()]:  # anchors, and their offsets
            raise needs_network("a Scaffold-GS model")
    raise FormatError("it is a PyTorch file, but not a checkpoint of gsplat, splatfacto or INRIA's trainer")


def _checked(params: dict[str, Any]) -> dict[str, Tensor]:
    """The tensors that splats need, once their shapes agree."""
    constant, higher = colour_names(params)
    rows: dict[str, list[tuple[int, ...]]] = {
        "means": [(3,)],
        "quats": [(4,)],
        "scales": [(3,), (2,)],
        "opacities": [(), (1,)],
        constant: [(1, 3), (3,)],
        higher: [(count - 1, 3) for count in SH_COUNTS],
    }
    for name, shapes in rows.items():
        if not isinstance(tensor := params.get(name), Tensor) or not tensor.shape:
            raise FormatError(f"the checkpoint has no tensor of {name}")
        if tensor.shape[1:] not in shapes or tensor.shape[0] != params["means"].shape[0]:
            raise FormatError(f"its {name} have shape {tensor.shape}, which does not suit its splats")
        if tensor.type not in FLOATS:
            raise FormatError(f"its {name} are in a {tensor.type}; float16, float32 and float64 are read")
    return {name: params[name] for name in rows}


def _values(archive: Archive, name: str, tensor: Tensor, order: str) -> NDArray[Any]:
    kind = np.dtype(order + FLOATS[tensor.type])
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
