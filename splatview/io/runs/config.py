"""A trainer's settings, read as data: no Python tag is constructed, and nothing is evaluated."""

import ast
import json
import warnings
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

T = TypeVar("T", bool, int, float, str)

LARGEST = 1 << 18  # bytes; nerfstudio's, the longest, takes under 10,000


class Config:
    """Faults are only warnings, since they must not keep the scene from opening."""

    def __init__(self, path: Path | None) -> None:
        self._path = path
        self._values: dict[str, Any] = {}
        if path is None:
            return
        try:
            if path.stat().st_size > LARGEST:
                raise ValueError(f"it is over {LARGEST:,} bytes long")
            if not isinstance(values := PARSERS[path.suffix](path.read_bytes()), dict):
                raise ValueError("it holds no named settings")
            self._values = values
        except (OSError, ValueError, SyntaxError, RecursionError, MemoryError) as error:
            warnings.warn(f"{path}: cannot be read, so the run's settings are unknown: {error}", stacklevel=2)

    def __bool__(self) -> bool:
        return bool(self._values)

    def __contains__(self, place: str) -> bool:
        return self._find(place) is not None

    def get(self, place: str, default: T, *, least: float = 0) -> T:
        """The value at a place such as `pipeline.model.sh_degree`, which must be of the default's kind."""
        value, kind = self._find(place), type(default)
        if kind in (bool, str):
            fits = type(value) is kind
        else:
            fits = type(value) in (int, kind) and least <= value < 1e300
        if fits:
            return kind(value)
        if value is not None:
            warnings.warn(f"{self._path}: {place} has no usable value; taking {default!r}", stacklevel=2)
        return default

    def path(self, place: str, default: str = "") -> str:
        """A path as it was typed. YAML holds a pathlib path as the list of its parts."""
        parts = self._find(place)
        if isinstance(parts, list) and len(parts) < 100 and all(isinstance(part, str) for part in parts):
            return str(Path(*parts)).replace("\\", "/")
        return self.get(place, default).replace("\\", "/")

    def _find(self, place: str) -> Any:
        value: Any = self._values
        for key in place.split("."):
            value = value.get(key) if isinstance(value, dict) else None
        return value


def _namespace(data: bytes) -> dict[str | None, Any]:
    """The literals in the text `Namespace(key=value, ...)`."""
    if not isinstance(call := ast.parse(data.strip(), mode="eval").body, ast.Call):
        raise ValueError("expected Namespace(...)")
    values = {}
    for keyword in call.keywords:
        with suppress(ValueError, TypeError):  # forks of the trainer add objects of their own
            values[keyword.arg] = ast.literal_eval(keyword.value)
    return values


def _yaml(data: bytes) -> Any:
    import yaml

    class Loader(yaml.SafeLoader):
        def flatten_mapping(self, node: Any) -> None:
            """No trainer merges mappings, and merges can grow exponentially."""

    def untagged(loader: Loader, tag: str, node: Any) -> Any:
        return getattr(loader, f"construct_{node.id}")(node)

    Loader.add_multi_constructor("", untagged)
    try:
        return yaml.load(data, Loader)
    except (
        yaml.YAMLError,
        LookupError,
        AttributeError,
    ) as error:  # the last two from `!!bool x` and the like
        raise ValueError(error) from error


PARSERS: dict[str, Callable[[bytes], Any]] = {"": _namespace, ".json": json.loads, ".yml": _yaml}
