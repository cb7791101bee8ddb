"""The command works when installed away from the checkout."""

import json
import os
import shutil
import subprocess
import sys
import sysconfig
import venv

import pytest

import splatview as sv
from splatview.demo import load_demo
from splatview.testing import psnr

from support.shared import ROOT

# No index and no build isolation, so that nothing is downloaded.
OFFLINE = ["--quiet", "--no-deps", "--no-index", "--no-build-isolation", "--disable-pip-version-check"]


def run(*words, **settings):
    process = subprocess.run(words, capture_output=True, text=True, **settings)
    assert process.returncode == 0, process.stdout + process.stderr
    return process.stdout


def repository_copy(folder):
    """What a clone would hold if the working tree were committed."""
    shutil.copytree(
        ROOT,
        folder,
        ignore=shutil.ignore_patterns(".*", "__pycache__", "tests", "build", "dist", "*.egg-info"),
    )
    shutil.copy(ROOT / ".gitignore", folder)
    git = "git", "-C", folder, "-c", "user.name=test", "-c", "user.email=test@localhost"
    for words in "init", "add --all", "commit --no-gpg-sign --no-verify --message=copy":
        run(*git, *words.split())
    return folder


def empty_environment(folder):
    """A virtual environment that borrows this one's dependencies, but not its editable splatview."""
    venv.create(folder, symlinks=True)
    (packages,) = folder.glob("lib/python*/site-packages")
    (packages / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    return folder / "bin"


@pytest.mark.parametrize("source", ["wheel", pytest.param("git", marks=pytest.mark.long)])
def test_an_installed_command_draws_the_demo_and_reads_a_file(folder, splats, source):
    checkout, programs = repository_copy(folder / "checkout"), empty_environment(folder / "env")
    pip = programs / "python", "-m", "pip"
    if source == "wheel":
        run(sys.executable, "-m", "pip", "wheel", *OFFLINE, "--wheel-dir=wheels", checkout)
        run(*pip, "install", *OFFLINE, "--ignore-installed", *folder.glob("wheels/*.whl"))
    else:
        run(*pip, "install", *OFFLINE, "--ignore-installed", f"git+{checkout.as_uri()}")
    shutil.rmtree(checkout)

    (package,) = folder.glob("env/lib/python*/site-packages/splatview")
    assert run(programs / "python", "-c", "import splatview; print(splatview.__path__[0])") == f"{package}\n"
    for source_folder, installed_folder in (
        (ROOT / "splatview", package),
        (ROOT / "shaders", package / "shaders"),
    ):
        for file in source_folder.rglob("*"):
            if file.is_file() and "__pycache__" not in file.parts:
                assert (installed_folder / file.relative_to(source_folder)).is_file(), (
                    f"{file} is not installed"
                )

    headless = {name: value for name, value in os.environ.items() if not name.endswith("DISPLAY")}
    run(programs / "splatview", "--size", "96x64", "--depth-bits", "32", env=headless)
    (picture,) = folder.glob("*.png")
    with sv.Renderer(load_demo(), depth_bits=32) as renderer:
        assert psnr(picture, renderer.capture(sv.Camera.framing(load_demo(), width=96, height=64))) > 45
    assert json.loads(run(programs / "splatview", "info", "scene.ply", "--json"))["count"] == len(splats)
