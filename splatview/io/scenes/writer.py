"""The contract between `save` and a format's writer."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, BinaryIO

from ...errors import FormatError
from ...splats import Splats
from ...splats.arrays import Point
from .progress import Progress


@dataclass(frozen=True)
class SaveRequest(Progress):
    """What the caller of `save` asked for, as a writer sees it."""

    lossy: bool = False
    # For a writer that has `stores_record`: JSON to store where other programs ignore it. See record.py.
    record: dict[str, Any] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)  # shown once the file is written

    def refuse(self, cause: str, alternative: str = ".ply") -> None:
        """Refuse values that show in the picture and that the format cannot hold.

        With `lossy` this returns, and the writer goes on and clips the values.

        Args:
            cause: A clause such as "SPZ holds sizes up to 379, and 12 splats are larger".
            alternative: The suffixes of formats that can hold the values.
        """
        if not self.lossy:
            raise FormatError(f"{cause}; save it as {alternative}, or give --lossy (lossy=True)")
        self.warnings.append(cause)


@dataclass(frozen=True)
class Writer:
    """A format's function for writing, and what the format can hold.

    `save` prepares the scene by these fields, and warns of what is left out. So `write` gets splats that
    stand the format's way up, have at most its SH degree, and have no attributes or motion unless it keeps
    them.

    Attributes:
        write: Writes the splats to a binary file.
        max_degree: The highest SH degree that is written.
        up: The direction that other programs show as up, or None to leave the coordinates as they are.
        stores_record: Whether `write` stores `SaveRequest.record`, and the reader hands it back in
            `Draft.record`. The record keeps the turn, every setting and the comments.
        keeps: The fields of `Splats` that the format holds by its own means, such as "origin".
    """

    write: Callable[[Splats, BinaryIO, SaveRequest], None]
    max_degree: int = 4
    up: Point | None = None
    stores_record: bool = False
    keeps: tuple[str, ...] = ()
