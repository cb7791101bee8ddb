"""The folder of splatview's caches, which hold only what can be computed again."""

import os
from pathlib import Path

import platformdirs


def cache_folder() -> Path:
    """Return SPLATVIEW_CACHE_DIR, or else the user's cache folder. It may not exist yet.

    Raises RuntimeError for a user who has no home folder.
    """
    chosen = os.environ.get("SPLATVIEW_CACHE_DIR")
    return Path(chosen or platformdirs.user_cache_dir("splatview", appauthor=False))
