"""What a file is when it is not a scene, and what to do about it."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

from ..errors import FormatError

HEAD = 4096  # bytes that are enough to tell what a file is

_STAND_INS = {
    rb"\Z": "is empty; copy or download it again",
    rb"version https://git-lfs": "is a Git LFS pointer, not the data; run `git lfs pull` to fetch it",
    rb"(?is)(\xef\xbb\xbf)?\s*(<\?xml.*?>\s*|<!--.*?-->\s*)?<(!doctype html|html|head|body|script|meta)\b": (
        "is an HTML page, not the data; download it again by the site's raw or download link"
    ),
}


def check_not_stand_in(head: bytes, subject: str) -> None:
    """Refuse what a failed download leaves in a file's place."""
    for pattern, cause in _STAND_INS.items():
        if re.match(pattern, head):
            raise FormatError(f"{subject} {cause}")


@contextmanager
def naming(subject: object) -> Iterator[None]:
    """Readers give only the cause of an error; this adds the file."""
    try:
        yield
    except FormatError as error:
        raise FormatError(f"{subject}: {error}") from error.__cause__
    except MemoryError as error:
        raise FormatError(f"{subject}: the scene does not fit in this computer's memory") from error


def needs_network(model: str) -> FormatError:
    return FormatError(f"it is {model}: a neural network makes its colours, so only its trainer can draw it")
