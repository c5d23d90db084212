import numpy as np
import pytest
from support.contract import CheckedDaemon


@pytest.fixture(scope="module")
def daemon(tmp_path_factory):
    """One daemon for all the tests of a file."""
    with CheckedDaemon(tmp_path_factory.mktemp("daemon"), "--workers", 2) as started:
        yield started


@pytest.fixture
def start_daemon(tmp_path_factory):
    """Starts daemons of a test's own, with the given flags, and stops them afterwards."""
    started = []

    def start(*flags, env=None):
        started.append(CheckedDaemon(tmp_path_factory.mktemp("daemon"), *flags, env=env))
        return started[-1]

    yield start
    for each in started:
        each.stop()


@pytest.fixture
def rng():
    return np.random.default_rng(2027)
