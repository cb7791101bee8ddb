import pytest

import splatview as sv

from support.render.checks import ALL_METHODS, METHODS


@pytest.fixture(params=ALL_METHODS)
def renderer(request):
    """An empty renderer, once for each method."""
    with sv.Renderer(method=request.param) as renderer:
        yield renderer


@pytest.fixture(
    params=[*ALL_METHODS, *(pytest.param(f"{name} opengl", marks=pytest.mark.mesa) for name in METHODS)]
)
def any_renderer(request):
    """An empty renderer, once for each method, and again for each shader method on OpenGL."""
    method, _, adapter = request.param.partition(" ")
    with sv.Renderer(method=method, adapter=adapter or None) as renderer:
        yield renderer


@pytest.fixture
def one_renderer():
    """An empty renderer with the default method, for tests that do not depend on the method."""
    with sv.Renderer() as renderer:
        yield renderer
