import pytest


@pytest.fixture(params=["shaders", "cpu"])
def each_engine(request, monkeypatch):
    """Make "auto" stand for the shaders, and then for the CPU method."""
    monkeypatch.setenv("SPLATVIEW_METHOD", request.param)
