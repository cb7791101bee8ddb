import shutil

import pytest

import splatview as sv
from splatview.io.scenes import streamed_sog_writer

from support.levels.roads import road


@pytest.fixture(scope="session")
def levels():
    return sv.Levels.build(road(degree=1))


@pytest.fixture(scope="session")
def saved(levels, tmp_path_factory):
    """In several chunks for each of the finer levels."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(streamed_sog_writer, "CHUNK_SIZE", 1100)
        levels.save(folder := tmp_path_factory.mktemp("saved"))
    return folder


@pytest.fixture
def folder(saved, tmp_path):
    """A copy to damage."""
    return shutil.copytree(saved, tmp_path / "road")


@pytest.fixture
def renderer():
    with sv.Renderer() as renderer:
        yield renderer
