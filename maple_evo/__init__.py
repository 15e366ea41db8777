"""Trains teams of cooperating agents under conflicting objectives.

Importing this package imports nothing heavy; each function loads what it needs.
"""

import os
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from maple_evo.results import Archive

__all__ = ["check", "make_env", "open_archive", "run", "run_study"]


def run(
    config: str | os.PathLike[str] | Mapping[str, Any],
    overrides: Sequence[str] = (),
    quiet: bool = False,
) -> "Archive":
    """Train, or resume, a config file or dict. `overrides` are `key.path=value`, as for `--set`.

    Under mpirun, every rank calls this and every rank gets the archive.
    """
    from maple_evo.training import train

    return open_archive(train(config, overrides, quiet)[0])


def run_study(
    study: str | os.PathLike[str] | Mapping[str, Any],
    overrides: Sequence[str] = (),
    quiet: bool = False,
) -> dict[str, Any]:
    """Run, or resume, a study's file or dict. -> what `study --json` prints"""
    from maple_evo.study.conducting import conduct
    from maple_evo.study.plan import Study

    comparison = conduct(Study(study, overrides), leads=True, quiet=quiet)
    assert comparison is not None
    return comparison.summary()


def open_archive(run: str | os.PathLike[str]) -> "Archive":
    """`run` is a run's folder or its `archive.h5`. Opening it runs no code of the run's."""
    from maple_evo.results import Archive

    return Archive(run)


def make_env(name: str, **args: Any) -> Any:
    """A task of ours, or your own compiled one, as a PettingZoo ParallelEnv with vector rewards."""
    from maple_evo.envs.parallel import parallel_task

    return parallel_task(name, args)


def check(
    config: str | os.PathLike[str] | Mapping[str, Any], overrides: Sequence[str] = ()
) -> dict[str, Any]:
    """Try a config's environment and estimate its run. -> what `check --json` prints"""
    from maple_evo.checking import check_config

    return check_config(config, overrides)
