"""Errors that say what a file is when it is not a scene, and what to do about it."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

from ..errors import FormatError

HEAD = 4096  # This many bytes are enough to tell what a file is.

# What a failed download leaves in a file's place: a pattern for its first bytes, and the cause.
_STAND_INS = {
    rb"\Z": "is empty; copy or download it again",
    rb"version https://git-lfs": "is a Git LFS pointer, not the data; run `git lfs pull` to fetch it",
    rb"(?is)(\xef\xbb\xbf)?\s*(<\?xml.*?>\s*|<!--.*?-->\s*)?<(!doctype html|html|head|body|script|meta)\b": (
        "is an HTML page, not the data; download it again by the site's raw or download link"
    ),
}


def check_not_stand_in(head: bytes, subject: str) -> None:
    """Refuse an empty file, a Git LFS pointer or a web page. `subject` is what the error calls the file."""
    for pattern, cause in _STAND_INS.items():
        if re.match(pattern, head):
            raise FormatError(f"{subject} {cause}")


@contextmanager
def naming(subject: object) -> Iterator[None]:
    """Put a file's name before any FormatError in the block, since readers give only the cause."""
    try:
        yield
    except FormatError as error:
        raise FormatError(f"{subject}: {error}") from error.__cause__
    except MemoryError as error:
        raise FormatError(f"{subject}: the scene does not fit in this computer's memory") from error


def needs_network(model: str) -> FormatError:
    """Return the error for a model that is more than its splats."""
    return FormatError(f"it is {model}: a neural network makes its colours, so only its trainer can draw it")
