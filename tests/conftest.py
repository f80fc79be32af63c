import os
from pathlib import Path

import pytest
from hypothesis import settings

# The tests already run side by side, and hold many small products that threads only slow.
os.environ.setdefault("OMP_NUM_THREADS", "1")

settings.register_profile("fbgym", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("fbgym")


@pytest.fixture(scope="session", autouse=True)
def _private_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("FBGYM_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="session")
def public_data():
    """A function from a name under $FBGYM_DATA to its path. It skips the test if that is absent."""

    def find(name):
        root = os.environ.get("FBGYM_DATA")
        if not root or not Path(root, name).exists():
            pytest.skip(f"needs {name} under $FBGYM_DATA")
        return Path(root, name)

    return find


@pytest.fixture(scope="session")
def lastfm_folder(public_data):
    return public_data("hetrec2011-lastfm-2k")


@pytest.fixture(autouse=True)
def _forget_new_ids():
    from gymnasium import registry

    from fbgym.envs.catalog import CATALOG

    before = set(CATALOG)
    yield
    for env_id in CATALOG.keys() - before:
        del CATALOG[env_id]
        registry.pop(env_id, None)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call():
    from fbgym.registry import MissingExtraError

    try:
        return (yield)
    except MissingExtraError as error:
        pytest.skip(str(error))
