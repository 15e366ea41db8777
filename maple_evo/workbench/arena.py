"""An archive's environment, built again to play fresh episodes."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from maple_evo import trust
from maple_evo.acting import check_seats
from maple_evo.archive.contents import Contents
from maple_evo.archive.policy import Policy
from maple_evo.archive.records import Scores
from maple_evo.envs.registry import build_env, is_user_code
from maple_evo.envs.settings import EnvSettings
from maple_evo.envs.spec import EnvSpec
from maple_evo.errors import InputError
from maple_evo.rl_inner.rollout import Match, play
from maple_evo.seeds import MAX_EPISODES, Seeds


def fresh_seeds(
    contents: Contents, episodes: int | None, seed: int, *ids: int
) -> NDArray[np.int64]:
    episodes = contents.config["report_episodes"] if episodes is None else episodes
    if not 2 <= episodes <= MAX_EPISODES:
        raise InputError(f"episodes should be from 2 to {MAX_EPISODES:,}, not {episodes}")
    if seed < 0:
        raise InputError(f"the seed should be 0 or more, not {seed}")
    return Seeds(seed).episodes("compose", episodes, *ids)


class Arena:
    def __init__(self, contents: Contents, trust_env: bool, overrides: Sequence[str] = ()) -> None:
        """`overrides` are `env.key=value`. `self.contents` describes the environment as built."""
        settings = EnvSettings.model_validate(contents.config["env"])
        if not trust_env and not trust.is_trusted(settings, contents.config_folder):
            raise InputError(
                f"this archive's environment is the Python call {settings.name!r} with the "
                f"arguments {json.dumps(settings.args)}, looked for in {contents.config_folder!r} "
                "and the working directory. You have not run it on this account; pass --trust-env "
                "to run it"
            )
        own = _overridden(settings, overrides) if overrides else settings
        folder = contents.config_folder if is_user_code(settings.name) else ""
        self.env = build_env(own, Path(folder))
        self.spec, self.altered = self.env.spec, own != settings
        changed = [k for k, value in EnvSpec(**contents.spec) if getattr(self.spec, k) != value]
        if "objectives" in changed or (changed and not self.altered):
            self.close()
            raise InputError(f"{own.name} has changed since this run: its {', '.join(changed)}")
        if self.altered and not trust_env:
            trust.remember(own, folder)
        config = contents.config | {"env": own.model_dump(by_alias=True, mode="json")}
        self.contents = replace(contents, config=config, spec=self.spec.model_dump(mode="json"))

    def play(self, matches: Sequence[Match], policies: Mapping[str, Policy]) -> list[Scores]:
        """-> scores in the user's own signs"""
        for match in matches:
            check_seats(match.team, self.spec, policies)
        return [own.signed(self.spec.signs) for own in play(self.env, matches, policies).scores]

    def close(self) -> None:
        self.env.close()


def _overridden(settings: EnvSettings, overrides: Sequence[str]) -> EnvSettings:
    from maple_evo.config.loading import load_config

    for override in overrides:
        if not override.strip().startswith("env."):
            raise InputError(f"--set {override}: only env keys apply here, such as env.args.size=5")
    given = {"env": settings.model_dump(by_alias=True), "method": "maple"}
    return load_config(given, overrides)[0].env
