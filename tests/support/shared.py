"""What many tests share: the shared data and its views."""

import json
from pathlib import Path

import pytest

import splatview as sv

ROOT = Path(__file__).resolve().parents[2]
SHARED = ROOT.parent / "shared"

needs_shared = pytest.mark.skipif(not SHARED.is_dir(), reason="the shared data folder is absent")


def reference_views(name="views"):
    """The reference views by name; none where the shared folder is absent."""
    if not SHARED.is_dir():
        return {}
    return {view["name"]: view for view in json.loads((SHARED / f"reference/{name}.json").read_text())}


def camera_of(view):
    lens = {name: view[name] for name in ("projection", "distortion") if name in view}
    return sv.Camera(view["view"], view["K"], view["width"], view["height"], **lens)
