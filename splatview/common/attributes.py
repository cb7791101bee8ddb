"""Catching a misspelt attribute, which Python would accept in silence."""

from typing import TYPE_CHECKING, Any


def _one_slip_apart(name: str, other: str) -> bool:
    """Whether one letter is wrong, missing or extra, or two neighbours are swapped."""
    while name and name[0] == other[:1]:
        name, other = name[1:], other[1:]
    while name and name[-1] == other[-1:]:
        name, other = name[:-1], other[:-1]
    return max(len(name), len(other)) <= 1 or (len(name) == 2 and name == other[::-1])


class NoTypos:
    """Refuses a new attribute that is one slip away from a real one: a property, or an annotated name."""

    if not TYPE_CHECKING:  # or mypy would accept any name

        def __setattr__(self, name: str, value: Any) -> None:
            kind = type(self)
            # A program's own subclass has names of its own, which are none of our business.
            if not hasattr(kind, name) and name[:1] != "_" and kind.__module__.startswith("splatview."):
                real = {
                    *dir(kind),
                    *(n for base in kind.__mro__ for n in getattr(base, "__annotations__", ())),
                }
                for meant in sorted(real) if name not in real else ():
                    if meant[0] != "_" and _one_slip_apart(name.lower(), meant.lower()):
                        raise AttributeError(
                            f"{kind.__name__} has no attribute {name!r}; did you mean {meant!r}?"
                        )
            super().__setattr__(name, value)
