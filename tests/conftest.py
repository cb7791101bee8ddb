"""Fixtures for every test: where first-use verdicts are kept, and which adapter is used."""

import os

import pytest

from splatview.gpu import adapters, trust

# Without a GPU, "auto" would take the CPU method and leave the shaders untested. That method's tests name it.
os.environ.setdefault("SPLATVIEW_METHOD", "shaders")


@pytest.fixture(autouse=True, scope="session")
def cache_folder(tmp_path_factory):
    """Keep first-use verdicts out of the user's cache. The workers of one test session share them."""
    base = tmp_path_factory.getbasetemp()
    if "PYTEST_XDIST_WORKER" in os.environ:
        base = base.parent
    os.environ["SPLATVIEW_CACHE_DIR"] = str(base / "cache")


@pytest.fixture
def empty_cache(tmp_path, monkeypatch):
    """Start as a new user's first process does: no verdict is stored, and no warning has been given."""
    monkeypatch.setenv("SPLATVIEW_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setattr(trust, "_warned", set())
    return tmp_path / "cache"


@pytest.fixture(autouse=True)
def mesa_adapter(request):
    """Make lavapipe the default adapter of a test that is marked `mesa`, or skip the test."""
    with pytest.MonkeyPatch.context() as patch:
        if request.node.get_closest_marker("mesa"):
            found = [info for info in adapters() if "llvmpipe" in info.name and info.backend == "Vulkan"]
            if not found:
                pytest.skip("Mesa's lavapipe is not installed")
            patch.setenv("SPLATVIEW_ADAPTER", str(found[0].index))
        yield
