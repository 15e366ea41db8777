"""Runs an exported maple-evo team with NumPy alone. Run this file to check the bundle."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any, cast

import numpy as np
from numpy.typing import ArrayLike, NDArray

from maple_evo.envs.coder import Coder, MisfitError, Values
from maple_evo.rl_inner.rollouts.numpy_layers import perceive, run_layers

Floats = NDArray[np.float32]
TOLERANCE = 1e-5


class Agent:
    """One seat. Arrays have a batch axis first."""

    def __init__(self, folder: Path, description: Mapping[str, Any]) -> None:
        self.description, self.coder = description, Coder(description)
        self.planner, self.layers = description["planner"], description["layers"]
        self.perception = description["perception"]
        with np.load(folder / description["numpy"]) as file:
            self.arrays = dict(file)

    def encode(self, observation: Any, info: Any = None) -> tuple[Floats, NDArray[np.bool_]]:
        """The environment's own observation -> a batch of one flat observation, and of one mask"""
        seen = np.zeros((1, self.coder.observation_size), np.float32)
        mask = np.ones((1, self.coder.action_size), np.bool_)
        if self.coder.mask_place == "info" and info is None:
            raise MisfitError("has its masks in `info`: act(observations, infos)")
        self.coder.observe(observation, seen[0])
        self.coder.mask(observation, info, mask[0])
        return seen, mask

    def blank_state(self, batch: int = 1) -> Floats:
        """That of its memory at an episode's start. Without a memory it has no columns."""
        return np.zeros((batch, self.perception["memory"] if self.perception else 0), np.float32)

    def perceive(self, seen: Floats, state: Floats) -> tuple[Floats, Floats]:
        """-> what `plan` and `act` take as seen, and the next state"""
        if not self.perception:
            return seen, state
        return perceive(self.perception, self.arrays, np.asarray(seen, np.float32), state)

    def plan(self, seen: Floats) -> Floats:
        """PCMA's planner: the agent's own preference."""
        if self.planner == "random":
            objectives = next(
                layer["inputs"] for layer in self.layers["actor"] if "preference" in layer["reads"]
            )
            return np.full((len(seen), objectives), 1 / objectives, np.float32)
        alpha = 1 + np.logaddexp(
            0, self._output("planner", {"observation": self._normalised(seen)})
        )
        return alpha / alpha.sum(axis=1, keepdims=True)

    def act(self, seen: Floats, mask: ArrayLike = True, preference: Floats | None = None) -> Any:
        """-> the environment's own actions. `preference` overrides the planner's."""
        inputs = {"observation": self._normalised(seen)}
        if self.planner:
            inputs["preference"] = self.plan(seen) if preference is None else preference
        logits = self._output("actor", inputs)
        unit = logits if self.coder.discrete else np.tanh(logits)
        return self.coder.actions(unit, np.broadcast_to(np.asarray(mask), unit.shape))

    def _normalised(self, seen: Floats) -> Floats:
        return (np.asarray(seen, np.float32) - self.arrays["mean"]) * self.arrays["scale"]

    def _output(self, network: str, inputs: Mapping[str, Floats]) -> Floats:
        layers = self.layers[network]
        return cast(Floats, run_layers(layers, self.arrays, inputs)[layers[-1]["name"]])


class Team:
    def __init__(self, folder: str | Path = Path(__file__).parent) -> None:
        self.description = json.loads(Path(folder, "team.json").read_bytes())
        self.agents = {
            agent["seat"]: Agent(Path(folder), agent) for agent in self.description["agents"]
        }
        self.reset()

    def reset(self) -> None:
        """Start an episode. It does nothing to a team without memory."""
        self.states = {seat: agent.blank_state() for seat, agent in self.agents.items()}

    def act(self, observations: Mapping[Any, Any], infos: Any = None) -> dict[Any, Any]:
        """PettingZoo dicts in and out, by the rule that earned the team's returns."""
        given = {}
        for name, observation in observations.items():
            if str(name) not in self.agents:
                raise MisfitError(f"there is no seat {name!r}; the seats are {list(self.agents)}")
            agent, info = self.agents[str(name)], None if infos is None else infos.get(name, {})
            try:
                given[name] = (agent, *agent.encode(observation, info))
            except MisfitError as error:
                raise MisfitError(f"{name} {error}") from None
        for name, (agent, seen, mask) in given.items():
            features, self.states[str(name)] = agent.perceive(seen, self.states[str(name)])
            given[name] = agent, features, mask
        plans = [agent.plan(seen) for agent, seen, _ in given.values() if agent.planner == "same"]
        agreed = np.mean(plans, axis=0) if plans else None
        return {
            name: agent.act(seen, mask, agreed if agent.planner == "same" else None)[0]
            for name, (agent, seen, mask) in given.items()
        }

    def check(self) -> float:
        """-> the largest difference from the archive's actions on the test vectors.

        A continuous action's is in units of the output: half its range, if it has two bounds.
        """
        worst = 0.0
        for agent in self.agents.values():
            seen = agent.arrays["test.observation"]
            state = agent.arrays.get("test.state", agent.blank_state(len(seen)))
            features, state = agent.perceive(seen, state)
            drift = abs(state - agent.arrays.get("test.next_state", state))
            worst = np.maximum(worst, drift.max(initial=0))
            actions = agent.act(features, agent.arrays["test.mask"])
            for leaf in agent.coder.leaves:
                expected = agent.arrays[f"test.{leaf.name}"].reshape(len(actions), -1).astype(float)
                gap = abs(leaf.of(actions).reshape(expected.shape) - expected)
                if isinstance(leaf.coder, Values):
                    slopes = leaf.coder.slopes(expected)
                    gap /= np.where(slopes > 0, slopes, 1)
                worst = np.maximum(worst, gap.max(initial=0))
        return float(worst)


if __name__ == "__main__":
    difference = Team().check()
    print(f"largest difference from the archive's actions: {difference:.2g}")
    raise SystemExit(not difference <= TOLERANCE)
