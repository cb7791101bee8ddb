import os

import pytest


@pytest.fixture(autouse=True, scope="session")
def cache_folder(tmp_path_factory):
    """What is learnt of adapters stays out of the user's cache. The workers of one run share it."""
    base = tmp_path_factory.getbasetemp()
    os.environ["SPLATVIEW_CACHE_DIR"] = str(
        (base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / "cache"
    )
