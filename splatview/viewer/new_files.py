"""Files in the working folder that are written without replacing anything."""

import itertools
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path


def _numbered_names() -> Iterator[str]:
    return (f"splatview-{number:03}" for number in itertools.count(1))


def free_name(*suffixes: str) -> str:
    """Return the first `splatview-NNN` that no file has with any of these suffixes."""
    return next(
        name for name in _numbered_names() if not any(os.path.lexists(name + suffix) for suffix in suffixes)
    )


@contextmanager
def reserved(path: Path) -> Iterator[Path]:
    """Create an empty file, so that nobody else takes its name while the block writes it.

    The file is removed if the block fails.

    Raises:
        FileExistsError: The name is taken.
    """
    path.touch(exist_ok=False)
    try:
        yield path
    except BaseException:
        path.unlink(missing_ok=True)
        raise


@contextmanager
def new_file(suffix: str) -> Iterator[Path]:
    """Reserve the first free `splatview-NNN` with this suffix, even if another process is doing the same."""
    with ExitStack() as stack:
        for name in _numbered_names():
            with suppress(FileExistsError):
                path = stack.enter_context(reserved(Path(name + suffix)))
                break
        yield path
