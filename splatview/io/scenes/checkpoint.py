"""Training checkpoints of gsplat, splatfacto and INRIA, read without PyTorch."""

import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...errors import FormatError
from ...splats import SH_COUNTS
from ...splats.params import activate, colour_names
from ..companions import Archive, open_archive
from ..diagnosis import needs_network
from .draft import Draft
from .request import Request
from .torch_pickle import FLOATS, Tensor, parse

PICKLE = "data.pkl"
MAX_PICKLE = 1 << 21  # a trainer's takes some tens of kilobytes
INRIA_ORDER = "means", "sh0", "shN", "scales", "quats", "opacities"
# Training on several GPUs adds "module", and older versions have no "gauss_params".
SPLATFACTO_PREFIX = re.compile(r"^(module\.)?_model\.(module\.)?(gauss_params\.)?")


def read(path: Path, request: Request) -> Draft:
    ranks = _ranks(path)
    parts: list[Draft] = []
    for file, step in zip(ranks.values(), request.split([1] * len(ranks)), strict=True):
        with _blaming(file, path), open_archive(file, PICKLE) as archive:
            parts.append(_read_rank(archive, step.after(sum(map(len, parts)))))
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
def _blaming(file: Path, opened: Path) -> Iterator[None]:
    try:
        yield
    except FormatError as error:
        if file == opened:
            raise
        raise FormatError(f"its other rank, {file.name!r}: {error}") from error.__cause__


def _read_rank(archive: Archive, request: Request) -> Draft:
    params, settings, degree = _model(parse(archive.read(PICKLE, MAX_PICKLE)))
    tensors = _checked(params)
    order = ">" if "byteorder" in archive and archive.read("byteorder", 16) == b"big" else "<"
    request.admit(tensors["means"].shape[0])
    values = {}
    for name, tensor in tensors.items():
        values[name] = _values(archive, name, tensor, order)
        request.report(len(values) / len(tensors))
    if degree is not None:
        values["shN"] = values["shN"][:, : SH_COUNTS[degree] - 1]
    arrays, kernel = activate(values)
    return Draft(*arrays, settings | {"kernel": kernel})


def _model(content: Any) -> tuple[dict[str, Any], dict[str, Any], int | None]:
    """The parameters by name, the trainer's settings, and the SH degree if training has yet to reach all."""
    match content:
        case {"splats": {"features": _, "colors": _}}:
            raise needs_network("a gsplat model trained with app_opt")
        case {"splats": dict(params)} | ({"means": _} as params):
            return params, {}, None
        case {"pipeline": dict(state)}:
            params = {SPLATFACTO_PREFIX.sub("", name): value for name, value in state.items()}
            if "features_dc" not in params:
                raise needs_network("a nerfstudio model other than splatfacto")
            return params, {"up": (0, 0, 1)}, None
        case [[int(degree), *rest], int()] if 0 <= degree < len(SH_COUNTS) and len(rest) > len(INRIA_ORDER):
            return dict(zip(INRIA_ORDER, rest, strict=False)), {}, degree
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
