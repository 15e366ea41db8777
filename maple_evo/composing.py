"""Evaluates a team of archived members in the archive's own environment."""

import json
from contextlib import closing
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from maple_evo import trust
from maple_evo.acting import check_seats
from maple_evo.archive.contents import Contents
from maple_evo.archive.records import Scores, Team
from maple_evo.envs.registry import build_env
from maple_evo.envs.settings import EnvSettings
from maple_evo.envs.spec import EnvSpec
from maple_evo.errors import InputError
from maple_evo.rl_inner.rollout import Match, play
from maple_evo.seeds import MAX_EPISODES, Seeds


def fresh_seeds(contents: Contents, episodes: int | None, seed: int) -> NDArray[np.int64]:
    episodes = contents.config["report_episodes"] if episodes is None else episodes
    if not 2 <= episodes <= MAX_EPISODES:
        raise InputError(f"episodes should be from 2 to {MAX_EPISODES:,}, not {episodes}")
    if seed < 0:
        raise InputError(f"the seed should be 0 or more, not {seed}")
    return Seeds(seed).episodes("compose", episodes)


def evaluate(contents: Contents, team: Team, seeds: NDArray[np.int64], trust_env: bool) -> Scores:
    """-> scores in the user's own signs"""
    check_seats(team, contents)
    settings = EnvSettings.model_validate(contents.config["env"])
    if not trust_env and not trust.is_trusted(settings, contents.config_folder):
        raise InputError(
            f"this archive's environment is the Python call {settings.name!r} with the arguments "
            f"{json.dumps(settings.args)}, looked for in {contents.config_folder!r} and the "
            "working directory. You have not run it on this account; pass --trust-env to run it"
        )
    with closing(build_env(settings, Path(contents.config_folder))) as env:
        stored = EnvSpec(**contents.spec)
        changed = [name for name, value in stored if getattr(env.spec, name) != value]
        if changed:
            raise InputError(
                f"{settings.name} has changed since this run: its {', '.join(changed)}"
            )
        (scores,) = play(env, [Match(team, seeds)], contents.policies).scores
    return scores.signed(stored.signs)
