"""JSON from an untrusted file: each value is checked as it is taken, and errors say where it stands."""

from __future__ import annotations

import json
import reprlib
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..errors import FormatError
from .diagnosis import check_not_stand_in


@dataclass(slots=True)
class Json:
    """A value in a JSON document. Its methods raise a FormatError if it is not of the type that they need.

    A key whose value is null counts as absent.

    Attributes:
        value: The value as `json.loads` gives it.
        place: The path to the value, such as "nodes[0].matrix".
    """

    value: Any
    place: str = ""

    @classmethod
    def parse(cls, data: bytes) -> Json:
        check_not_stand_in(data[:1024], "its JSON")
        try:
            return cls(json.loads(data))
        except (ValueError, RecursionError) as error:
            raise FormatError(f"its JSON is damaged or cut short: {error}") from error

    def __contains__(self, key: str) -> bool:
        return self._of_type(dict, "an object").get(key) is not None

    def __getitem__(self, key: str) -> Json:
        if key not in self:
            raise FormatError(f"{self.place or 'its JSON'} has no {key!r}")
        return self.get(key, None)

    def get(self, key: str, default: Any) -> Json:
        """Return an object's member, or `default` in its place."""
        return Json(self.value[key] if key in self else default, f"{self.place}.{key}".lstrip("."))

    def names(self) -> list[str]:
        """Return an object's keys."""
        return list(self._of_type(dict, "an object"))

    def at(self, index: int) -> Json:
        """Return one entry of a list."""
        if index >= len(self._of_type(list, "a list")):
            raise FormatError(f"{self.place} has no entry {index}")
        return Json(self.value[index], f"{self.place}[{index}]")

    def entries(self) -> list[Json]:
        """Return all the entries of a list."""
        return [self.at(index) for index in range(len(self._of_type(list, "a list")))]

    def text(self) -> str:
        return self._of_type(str, "text")

    def whole(self) -> int:
        """Return a whole number, zero or more."""
        if type(self.value) not in (int, float) or not 0 <= self.value < 2**63 or self.value % 1:
            raise self.wrong("a whole number, zero or more")
        return int(self.value)

    def numbers(self, *shape: int) -> NDArray[np.float64]:
        """Return the numbers as an array of this shape. They may be infinite, but not NaN."""
        try:
            values = np.array(self.value, np.float64).reshape(shape)
        except (TypeError, ValueError, OverflowError):
            values = np.array(np.nan)
        if np.isnan(values).any():
            raise self.wrong(f"{shape[0]} numbers" if shape else "a number")
        return values

    def wrong(self, wanted: str) -> FormatError:
        """Return the error for a value that should have been `wanted`, such as "a list"."""
        return FormatError(f"{self.place or 'its JSON'} must be {wanted}, not {reprlib.repr(self.value)}")

    def _of_type(self, kind: type, wanted: str) -> Any:
        if not isinstance(self.value, kind):
            raise self.wrong(wanted)
        return self.value
