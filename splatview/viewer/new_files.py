"""Files saved under names that are not yet taken, so that nothing is overwritten and nobody picks a path."""

import itertools
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def new_file(suffix: str) -> Iterator[Path]:
    """The first free splatview-NNN in the working folder, held from others while the block writes it."""
    for number in itertools.count(1):
        path = Path(f"splatview-{number:03}{suffix}")
        try:
            path.touch(exist_ok=False)
        except FileExistsError:
            continue
        break
    try:
        yield path
    except BaseException:
        path.unlink(missing_ok=True)
        raise
