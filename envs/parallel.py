"""A native task as a PettingZoo ParallelEnv."""

from pathlib import Path
from typing import Any

import numpy as np
from gymnasium.spaces import Box, Discrete, MultiDiscrete
from pettingzoo import ParallelEnv

from maple_evo.envs.coder import MASK
from maple_evo.envs.contract import Step
from maple_evo.envs.native import Floats, NativeEnv
from maple_evo.envs.registry import HOSTED, build_env, hosted_factory
from maple_evo.envs.settings import EnvSettings
from maple_evo.envs.spec import BoxActions, DiscreteActions, EnvError
from maple_evo.envs.wrappers import Facade

Dict = dict[str, Any]


def _action_space(actions: BoxActions | DiscreteActions) -> Any:
    if isinstance(actions, BoxActions):
        return Box(-1, 1, actions.shape)
    return (
        MultiDiscrete(np.array(actions.groups))
        if len(actions.groups) > 1
        else Discrete(actions.size)
    )


class ParallelTask(ParallelEnv):
    """Each agent's reward is its own vector. The vectors add up to the team's objectives."""

    def __init__(self, env: NativeEnv) -> None:
        self._env = env
        spec = env.spec
        self._seeds = np.random.default_rng()
        self.metadata = {"name": spec.name, "render_modes": []}
        self.render_mode = None
        self.possible_agents = list(spec.seats)
        self.agents: list[str] = []
        self._was_reset = False
        self._roles = {agent: spec.role_of(seat) for seat, agent in enumerate(spec.seats)}
        self.observation_spaces = {
            agent: Box(-np.inf, np.inf, (role.observation_size,))
            for agent, role in self._roles.items()
        }
        self.action_spaces = {
            agent: _action_space(role.actions) for agent, role in self._roles.items()
        }
        self._observed = [role.observation_size for role in self._roles.values()]
        self._joint_shape = (1, len(spec.seats), spec.action_width)
        self._masked = [
            (agent, seat, role.actions.size)
            for seat, (agent, role) in enumerate(self._roles.items())
            if isinstance(role.actions, DiscreteActions)
        ]
        self.reward_spaces = {a: Box(-np.inf, np.inf, (len(spec.objectives),)) for a in spec.seats}

    def observation_space(self, agent: str) -> Box:
        return self.observation_spaces[agent]

    def action_space(self, agent: str) -> Any:
        return self.action_spaces[agent]

    def reward_space(self, agent: str) -> Box:
        return self.reward_spaces[agent]

    def reset(self, seed: int | None = None, options: Dict | None = None) -> tuple[Dict, Dict]:
        """A seed from an archive starts the very world in which its teams were scored."""
        if seed is None:
            seed = int(self._seeds.integers(2**32))
        else:
            self._seeds = np.random.default_rng(seed)
        self.agents, self._was_reset = list(self.possible_agents), True
        first = self._env.reset(np.array([seed], np.int64))
        return self._observations(first), self._infos(first, {})

    def step(self, actions: Dict) -> tuple[Dict, Dict, Dict, Dict, Dict]:
        """A task's agents all finish in the same step."""
        spec, agents = self._env.spec, self.agents
        if not agents:
            if not self._was_reset:
                raise ValueError("call reset before the first step")
            return {}, {}, {}, {}, {}
        step = self._env.step(self._joint(actions))
        info: Dict = {"task_reward": step.task.item()} if spec.has_task else {}
        if spec.has_success:
            info["success"] = step.success.item()
        observations, infos = self._observations(step), self._infos(step, info)
        if not step.alive.item(0):
            self.agents = []
        return (
            observations,
            dict(zip(agents, step.guide[0], strict=True)),
            dict.fromkeys(agents, step.terminated.item(0)),
            dict.fromkeys(agents, step.truncated.item(0)),
            infos,
        )

    def _joint(self, actions: Dict) -> Floats:
        """-> [1, seats, action_width], in [-1, 1] or one-hot"""
        joint = np.zeros(self._joint_shape, np.float32)
        for seat, (agent, role) in enumerate(self._roles.items()):
            space = role.actions
            action: Any = actions.get(agent)
            if isinstance(space, BoxActions):
                if action is None or np.size(action) != len(space.low):
                    raise self._refusal(agent, action)
                joint[0, seat, : len(space.low)] = action
            elif self._is_choice(action, space):
                joint[0, seat, int(action)] = 1
            elif self.action_spaces[agent].contains(action):
                joint[0, seat, np.cumsum([0, *space.groups[:-1]]) + action] = 1
            else:
                raise self._refusal(agent, action)
        if np.count_nonzero(is_nan := np.isnan(joint)):
            agent = self.agents[is_nan.any(axis=2).argmax()]
            raise self._refusal(agent, actions[agent])
        return np.minimum(np.maximum(joint, -1), 1)

    @staticmethod
    def _is_choice(action: Any, space: DiscreteActions) -> bool:
        """The commonest case of Gymnasium's `contains`, which is several times slower."""
        is_whole = isinstance(action, int | np.integer)
        return is_whole and len(space.groups) == 1 and bool(0 <= action < space.groups[0])

    def _refusal(self, agent: str, action: object) -> ValueError:
        return ValueError(f"{agent} has the actions {self.action_spaces[agent]}, not {action}")

    def state(self) -> Any:
        overview = self._env.task.overview
        return overview(self._env.states[0]) if overview else super().state()

    def _infos(self, step: Step, shared: Dict) -> Dict:
        infos = {agent: shared.copy() for agent in self.agents}
        for agent, seat, choices in self._masked:
            infos[agent][MASK] = step.masks[0, seat, :choices].view(np.int8)
        return infos

    def _observations(self, step: Step) -> Dict:
        rows = zip(self.agents, step.observations[0], self._observed, strict=True)
        return {agent: row[:size] for agent, row, size in rows}


def parallel_task(name: str, args: Dict) -> ParallelEnv:
    if name in HOSTED:
        return hosted_factory(name)(**args)
    env = build_env(EnvSettings(name=name, args=args), Path.cwd())
    if not isinstance(env, NativeEnv):
        env.close()
        inner = getattr(env, "env", None)
        kind = inner.library if isinstance(inner, Facade) else "PettingZoo"
        raise EnvError(f"{name} is a {kind} environment already; call its own factory")
    return ParallelTask(env)
