"""Where splatview keeps what it can work out again."""

import os
from pathlib import Path

import platformdirs


def cache_folder() -> Path:
    """Return SPLATVIEW_CACHE_DIR, or else the user's cache folder. It may not exist yet.

    Raises RuntimeError for a user who has no home folder.
    """
    return Path(os.environ.get("SPLATVIEW_CACHE_DIR") or platformdirs.user_cache_dir("splatview", False))
