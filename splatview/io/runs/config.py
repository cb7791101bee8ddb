"""Read a trainer's settings as plain data: no Python tag is constructed, and nothing is evaluated."""

import ast
import json
import warnings
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

T = TypeVar("T", bool, int, float, str)

MAX_CONFIG_BYTES = 1 << 18  # nerfstudio's config, the longest, takes under 10,000
MAX_NUMBER = 1e300
MAX_PATH_PARTS = 100


class Config:
    """The settings in one file. A setting is named by its dotted keys, such as `pipeline.model.sh_degree`.

    A damaged file or value must not keep the scene from opening, so it only gives a warning. It is also
    added to `faults`, because metrics that rest on guessed settings cannot be trusted.
    """

    __slots__ = ("_path", "_values", "faults")

    def __init__(self, path: Path | None) -> None:
        self._path = path
        self._values: dict[str, Any] = {}
        self.faults: list[str] = []
        if path is None:
            return
        try:
            if path.stat().st_size > MAX_CONFIG_BYTES:
                raise ValueError(f"it is over {MAX_CONFIG_BYTES:,} bytes long")
            values = PARSERS[path.suffix](path.read_bytes())
            if not isinstance(values, dict):
                raise ValueError("it holds no named settings")
            self._values = values
        except (OSError, ValueError, SyntaxError, RecursionError, MemoryError) as error:
            self._report(f"cannot be read, so the run's settings are unknown: {error}")

    def __bool__(self) -> bool:
        return bool(self._values)

    def __contains__(self, name: str) -> bool:
        """Tell whether the setting is there and is not null."""
        return self._find(name) is not None

    def get(self, name: str, default: T, *, minimum: float = 0) -> T:
        """Return a setting, which must be of the default's type. A number must be at least `minimum`."""
        value, kind = self._find(name), type(default)
        if value is None:
            return default
        if kind in (bool, str):
            is_usable = type(value) is kind
        else:
            value = _as_number(value)
            is_usable = value is not None and minimum <= value < MAX_NUMBER and kind(value) == value
        if is_usable:
            return kind(value)
        self._report(f"{name} has no usable value; taking {default!r}")
        return default

    def path(self, name: str, default: str = "") -> str:
        """Return a path as it was typed, with forward slashes."""
        parts = self._find(name)  # YAML holds a pathlib path as the list of its parts
        if isinstance(parts, list) and len(parts) < MAX_PATH_PARTS and all(type(p) is str for p in parts):
            typed = str(Path(*parts))
        else:
            typed = self.get(name, default)
        return typed.replace("\\", "/")

    def _find(self, name: str) -> Any:
        value: Any = self._values
        for key in name.split("."):
            value = value.get(key) if isinstance(value, dict) else None
        return value

    def _report(self, fault: str) -> None:
        message = f"{self._path}: {fault}"
        if message not in self.faults:
            self.faults.append(message)
            warnings.warn(message, stacklevel=3)


def _as_number(value: Any) -> float | None:
    """Text counts too, since a command line has nothing else, and YAML 1.1 takes `1e10` for text."""
    if type(value) in (int, float, str):
        with suppress(ValueError, OverflowError):
            return float(value)
    return None


def _parse_namespace(data: bytes) -> dict[str | None, Any]:
    """Take the literals from the text `Namespace(key=value, ...)`, which INRIA's trainer writes."""
    call = ast.parse(data.decode("utf-8-sig").strip(), mode="eval").body
    if not isinstance(call, ast.Call):
        raise ValueError("expected Namespace(...)")
    values = {}
    for keyword in call.keywords:
        with suppress(ValueError, TypeError):  # forks of the trainer add objects of their own
            values[keyword.arg] = ast.literal_eval(keyword.value)
    return values


def _parse_flags(data: bytes) -> dict[str, Any]:
    """Take `--name value`, `--name=value` and bare `--name` from a command line, as in Brush's args.txt."""
    values: dict[str, Any] = {}
    name = None
    for word in data.decode("utf-8-sig").split():
        if word.startswith("--"):
            name, equals, value = word.removeprefix("--").partition("=")
            values[name] = value if equals else True
        elif name is None:
            raise ValueError(f"expected a flag such as --max-resolution; got {word!r:.40}")
        elif values[name] is True:
            values[name] = word
    return values


def _parse_yaml(data: bytes) -> Any:
    """Read tagged objects as plain mappings, lists and text. A reference to a class becomes its name."""
    import yaml

    class Loader(yaml.SafeLoader):
        def flatten_mapping(self, node: Any) -> None:
            """Leave merges undone: no trainer writes them, and they can grow exponentially."""

    def construct_untagged(loader: Loader, tag: str, node: Any) -> Any:
        _, is_reference, name = tag.partition("python/name:")
        if is_reference:
            return name
        return getattr(loader, f"construct_{node.id}")(node)

    Loader.add_multi_constructor("", construct_untagged)
    try:
        return yaml.load(data, Loader)
    except (yaml.YAMLError, LookupError, AttributeError) as error:
        # The last two come from text such as `!!bool x`. PyYAML's own messages span several lines.
        raise ValueError(" ".join(str(error).split())) from error


PARSERS: dict[str, Callable[[bytes], Any]] = {  # by the file's suffix
    "": _parse_namespace,
    ".json": json.loads,
    ".lfs": json.loads,
    ".txt": _parse_flags,
    ".yaml": _parse_yaml,
    ".yml": _parse_yaml,
}
