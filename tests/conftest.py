import gc
import os
import shutil
from unittest import mock

import pytest
from hypothesis import settings

import maple_evo
from maple_evo.commands import main

from harness import ROOT, small

gc.set_threshold(100_000)  # as the command does
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


# Every test that trains, or starts a process, goes through one of these.
SLOW_CALLS = (
    "maple_evo.rl_inner.settings.built_in.BuiltInSettings.learner",
    "multiprocessing.process.BaseProcess.start",
    "subprocess.Popen.__init__",
)


def pytest_addoption(parser):
    parser.addoption("--quick", action="store_true", help="skip what trains or starts a process")


@pytest.fixture(scope="session", autouse=True)
def _quick(pytestconfig):
    def skip(*arguments, **keywords):
        pytest.skip("it trains or starts a process")

    with pytest.MonkeyPatch.context() as patch:
        for call in SLOW_CALLS if pytestconfig.getoption("quick") else ():
            patch.setattr(call, skip)
        yield


def pytest_collection_modifyitems(items):
    """Long tests first, so that parallel workers finish together."""
    items.sort(key=lambda item: item.get_closest_marker("long") is None)


@pytest.fixture(scope="session", autouse=True)
def _environment(tmp_path_factory):
    os.environ["PYTHONPATH"] = str(ROOT / "tests/support")
    os.environ["XDG_STATE_HOME"] = str(tmp_path_factory.mktemp("state"))


@pytest.fixture(scope="session", autouse=True)
def _no_pictures():
    """Drawing takes as long as a small run. Runs in processes of their own still draw."""
    with mock.patch("maple_evo.engine.run_folder.front_png", return_value=b""):
        yield


@pytest.fixture(scope="session", autouse=True)
def _no_gpu_in_sight():
    """Or runs would remark on it. tests/gpu undoes this."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("CUDA_VISIBLE_DEVICES", "")
        yield


@pytest.fixture(autouse=True)
def _empty_working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def finished(tmp_path_factory):
    """The folder of a short run on assurance. Tests that change it take `run_copy`."""
    folder = tmp_path_factory.mktemp("finished")
    maple_evo.run(small(generations=4, output=folder), quiet=True)
    return folder


@pytest.fixture
def run_copy(finished, tmp_path):
    return shutil.copytree(finished, tmp_path / "out")


@pytest.fixture(scope="session")
def planned(tmp_path_factory):
    """A short run on assurance, whose saved team `both` has TD3 and PCMA members in turn."""
    folder, other = map(tmp_path_factory.mktemp, ("planned", "other"))
    archive = maple_evo.run(small(output=folder, seed=1), quiet=True)
    pcma = maple_evo.run(small(generations=1, output=other, learner={"name": "pcma"}), quiet=True)
    members = [archive.teams[0].members[0], pcma.teams[0].members[1]] * 2
    archive.compose(members, borrow=other, save="both")
    return folder


@pytest.fixture
def cli(monkeypatch, capsys):
    """The command in this process, which is quicker than a new one. -> its output and errors"""

    def call(*arguments, status=0):
        capsys.readouterr()
        monkeypatch.setattr("sys.argv", ["maple-evo", *map(str, arguments)])
        with pytest.raises(SystemExit) as stop:
            main()
        printed = capsys.readouterr()
        assert stop.value.code == status, printed.err
        return printed

    return call
