"""Refusing unknown attributes in subclasses of pygfx's classes."""

from typing import TYPE_CHECKING, Any


class FixedAttributes:
    """Refuses to make a new public attribute once `_is_built` is set.

    `__slots__` cannot do this here, because pygfx's base classes give every instance a dictionary. As with
    `__slots__`, a program's own subclass may have any attributes.
    """

    _is_built = False

    if not TYPE_CHECKING:  # Otherwise mypy would accept any name.

        def __setattr__(self, name: str, value: Any) -> None:
            cls = type(self)
            is_known = name.startswith("_") or hasattr(cls, name) or name in vars(self)
            if self._is_built and not is_known and FixedAttributes in cls.__bases__:
                raise AttributeError(f"{cls.__name__!r} object has no attribute {name!r}")
            super().__setattr__(name, value)
