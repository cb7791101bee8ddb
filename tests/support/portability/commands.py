"""`splatview render` of a reference view, by any Python."""

import subprocess

import splatview as sv

from support.render.checks import assert_close, least_psnr
from support.shared import SHARED, camera_of, reference_views


def run(*words, **settings):
    done = subprocess.run(words, capture_output=True, text=True, errors="replace", timeout=600, **settings)
    assert done.returncode == 0, done.stderr[-4000:]
    return done


def render_reference(python, folder, name, method, *flags):
    """Render a reference view, assert that it reaches the method's PSNR, and return the warnings."""
    view = reference_views()[name]
    sv.save_cameras([camera_of(view)], folder / "cameras.json")
    words = "render", SHARED / "scenes" / view["scene"], "--cameras", "cameras.json", "-o", "out.png"
    done = run(python, "-m", "splatview", *words, *flags, cwd=folder)
    assert_close(name, folder / "out.png", SHARED / f"reference/{name}.png", least_psnr(method, "auto"))
    return [line for line in done.stderr.splitlines() if line.startswith("splatview: warning")]
