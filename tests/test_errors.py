import multiprocessing
import pickle
from concurrent.futures import ProcessPoolExecutor

import pytest

import wtsafe
from tests.support.introspection import import_every_module, sample_of
from tests.support.npm import npm_files
from wtsafe import WtsafeError


def family(kind):
    return {kind}.union(*map(family, kind.__subclasses__()))


def throw(error):
    raise error


def state(error):
    return type(error), error.args, str(error), error.exit_code, vars(error)


@pytest.fixture
def errors():
    """One of each kind, wherever it is defined."""
    import_every_module()
    assert len(family(WtsafeError)) > 4
    return [sample_of(kind) for kind in family(WtsafeError)]


@pytest.mark.quick
def test_every_error_survives_pickling(errors):
    for error in errors:
        error.add_note("a caller's note")
        for protocol in range(2, pickle.HIGHEST_PROTOCOL + 1):
            assert state(pickle.loads(pickle.dumps(error, protocol))) == state(error)


def test_every_error_comes_back_from_another_process(errors):
    with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as pool:
        for error in errors:
            assert state(pool.submit(throw, error).exception()) == state(error)


def test_failed_install_leaves_a_process_pool_working(repo):
    repo.commit(npm_files(scripts={"postinstall": "exit 1"}))
    with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as pool:
        error = pool.submit(wtsafe.create, "a", repo=repo.path, deps="install").exception()
        assert isinstance(error, WtsafeError)
        assert error.code == "install_failed"
        created = pool.submit(wtsafe.create, "b", repo=repo.path, deps="none").result()
    assert created.path == wtsafe.path("b", repo=repo).path
