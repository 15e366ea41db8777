"""The package as users get it: built, and installed away from the checkout."""

import json
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

from harness import ROOT


def call(*arguments, **options):
    return subprocess.check_output(list(map(str, arguments)), text=True, **options)


def wheel(source):
    call(sys.executable, "-m", "build", "--outdir", "dist", source)  # by way of the sdist
    return next(Path("dist").glob("*.whl"))


def git_url(source):
    git = ("git", "-C", source, "-c", "user.name=test", "-c", "user.email=test@example.org")
    for step in (["init", "-q"], ["add", "-A"], ["commit", "-qm", "test"]):
        call(*git, *step)
    return f"git+{source.as_uri()}"


@pytest.mark.long
def test_init_then_run_beside_the_users_own_envs_package(tmp_path):
    """Both ways install the very same files, so one of them is run."""
    ignored = shutil.ignore_patterns(".*", "__pycache__", "*.egg-info", "out", "build", "dist")
    installed = []
    for package in (git_url, wheel):
        source = shutil.copytree(ROOT, tmp_path / "source", symlinks=True, ignore=ignored)
        call(sys.executable, "-m", "venv", "--clear", "--without-pip", "venv")
        python, command = tmp_path / "venv/bin/python", tmp_path / "venv/bin/maple-evo"
        call(
            sys.executable, "-m", "pip", "--python", python, "install", "--no-deps", package(source)
        )
        shutil.rmtree(source)
        (site,) = tmp_path.glob("venv/lib/*/site-packages")
        assert {path.name.split("-")[0] for path in site.iterdir()} == {"maple_evo"}
        files = [command, *(p for p in site.glob("maple_evo/**/*.*") if p.suffix != ".pyc")]
        installed.append({path: path.read_bytes() for path in files})
    assert installed[0] == installed[1]
    (site / "dependencies.pth").write_text(sysconfig.get_path("purelib"))

    project = tmp_path / "project"
    for name in ("envs", "archive"):
        (project / name).mkdir(parents=True)
        (project / name / "__init__.py").touch()
    shutil.copy(ROOT / "tests/support/toys.py", project / "envs/mine.py")
    where = call(python, "-c", "import maple_evo.envs; print(maple_evo.envs.__file__)", cwd=project)
    assert where.startswith(str(site))

    def first_generation(config):
        shown = call(command, "run", config, "--set", "budget.generations=1", "--json", cwd=project)
        return json.loads(shown)

    call(command, "init", cwd=project)
    assert first_generation("config.yaml")["objectives"] == ["nectar", "sap"]
    call(command, "init", "mine.yaml", "--env", "envs.mine:Constant", cwd=project)
    assert first_generation("mine.yaml")["teams"][0]["returns"] == [10, 20]
    call(command, "report", "runs/out/config", "-o", "report.html", cwd=project)
    assert "function drawFront" in (project / "report.html").read_text()
    assert (site / "maple_evo/export/bundle.md").exists()
