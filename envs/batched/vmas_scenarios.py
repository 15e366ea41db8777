"""VMAS's scenarios and the user's own. VMAS is under the GPL, and is imported only when named."""

import importlib
import inspect
import random
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from gymnasium import spaces

from maple_evo.envs.batched.simulator import Simulator, Stepped
from maple_evo.envs.effort import EFFORT, effort
from maple_evo.envs.extras import require
from maple_evo.envs.screens import require_display
from maple_evo.envs.settings import EnvSettings, nearest
from maple_evo.envs.simultaneous import ByAgent
from maple_evo.envs.spec import EnvError
from maple_evo.envs.user_code import UnknownNameError, import_attribute

Build = Callable[[int, int], Any]  # worlds, seed -> VMAS's environment
DEFAULT_STEPS = 100  # VMAS has no limit of its own, and many scenarios never end
# The arguments of `vmas.make_env` that are not the config's to give.
RESERVED = ("scenario", "num_envs", "device", "seed", "wrapper", "wrapper_kwargs", "dict_spaces",
            "terminated_truncated", "grad_enabled")  # fmt: skip
UNUSED_ARGUMENTS = "Scenario kwargs: .* passed but not used"  # VMAS only warns of them


def vmas_factory(name: str, settings: EnvSettings, folder: Path) -> Callable[..., Any]:
    """`name` is one of VMAS's scenarios, or `module:Class`."""
    require("vmas", "vmas", settings.name)
    scenario = _own_scenario(name, folder) if ":" in name else _listed_scenario(name)
    for key in RESERVED:
        if key in settings.args:
            hint = "; env.instances gives the number of worlds" if key == "num_envs" else ""
            raise EnvError(f"env.args.{key} cannot be set for VMAS{hint}")

    def make(render_mode: str | None = None, **args: Any) -> Simulator:
        args.setdefault("max_steps", settings.max_steps or DEFAULT_STEPS)
        build = partial(_make_env, scenario, args, settings.name)
        return VmasSimulator(build, settings.instances, render_mode)

    return make


def _listed_scenario(name: str) -> Callable[[], Any]:
    import vmas

    known = [*vmas.scenarios, *vmas.mpe_scenarios, *vmas.debug_scenarios]
    if name not in known:
        raise EnvError(
            f"env: VMAS has no scenario {name!r}; the nearest is {nearest(name, known)!r}. "
            "One of your own is named vmas:MODULE:CLASS"
        )
    # The package's attribute of this name is the list, and not the module.
    return importlib.import_module("vmas.scenarios").load(f"{name}.py").Scenario


def _own_scenario(name: str, folder: Path) -> Callable[[], Any]:
    from vmas.simulator.scenario import BaseScenario

    try:
        scenario = import_attribute(name, folder)
    except UnknownNameError as error:
        raise EnvError(f"env: {error}") from None
    if not (isinstance(scenario, type) and issubclass(scenario, BaseScenario)):
        raise EnvError(f"env: {name} is not a subclass of VMAS's BaseScenario")
    return scenario


def _make_env(
    scenario: Callable[[], Any], args: dict[str, Any], name: str, worlds: int, seed: int
) -> Any:
    """VMAS builds a world before it applies `seed`, from generators that all its environments
    share. So those are set first, and what `make_world` draws follows the seed too."""
    import vmas
    from vmas.simulator.environment import Environment

    _seed(seed)
    states = torch.get_rng_state(), np.random.get_state(), random.getstate()  # noqa: NPY002
    Environment.vmas_random_state[:] = states
    with warnings.catch_warnings():
        warnings.filterwarnings("error", UNUSED_ARGUMENTS)
        try:
            return vmas.make_env(scenario(), worlds, seed=seed, terminated_truncated=True, **args)
        except UserWarning as unused:
            raise EnvError(f"env.args do not fit {name}: {unused}") from None


def _seed(seed: int) -> None:
    """As VMAS's `seed` does. `random` and `np.random` are lent to an environment by its caller."""
    torch.default_generator.manual_seed(seed)
    np.random.seed(seed)  # noqa: NPY002
    random.seed(seed)


class VmasSimulator(Simulator):
    library = "VMAS"
    render_modes = ("rgb_array",)

    def __init__(self, build: Build, capacity: int, render_mode: str | None) -> None:
        self._build, self.capacity, self.render_mode = build, capacity, render_mode
        self._torch_state = torch.get_rng_state()
        with self._own_torch():
            self._env = env = build(1, 0)
        self.worlds, self.horizon = 1, env.max_steps
        self._agents = [agent.name for agent in env.agents]
        if len(set(self._agents)) < len(self._agents):
            raise EnvError(f"env: the scenario's agents need distinct names, not {self._agents}")
        self.observation_spaces = self._by_agent(map(_as_gymnasium, env.observation_space))
        self.action_spaces = self._by_agent(map(_as_gymnasium, env.action_space))

    def _by_agent(self, values: Any) -> dict[str, Any]:
        return dict(zip(self._agents, values, strict=True))

    @contextmanager
    def _own_torch(self) -> Iterator[None]:
        """Torch with this simulator's own generator, and one thread, so that all ranks round alike.

        VMAS's calls swap all three global generators, which would cost a third of a reset and a
        twentieth of a step. So we call what they wrap.
        """
        threads, callers = torch.get_num_threads(), torch.get_rng_state()
        torch.set_rng_state(self._torch_state)
        if threads > 1:
            torch.set_num_threads(1)
        try:
            yield
        finally:
            self._torch_state = torch.get_rng_state()
            torch.set_rng_state(callers)
            if threads > 1:
                torch.set_num_threads(threads)

    def reset(self, seeds: Sequence[int]) -> tuple[ByAgent, ByAgent]:
        """The environment is built anew, since some scenarios keep state across their resets.
        Each world then starts as after `env.seed(seed)` and `env.reset_at(world)`."""
        self.close()
        with self._own_torch():
            self._env = env = self._build(len(seeds), seeds[0])
            self.worlds = len(seeds)
            for world, seed in enumerate(seeds):
                _seed(seed)
                env.scenario.env_reset_world_at(world)
            asked = {"get_rewards": False, "get_dones": False}
            result = _unwrapped(env.get_from_scenario)(
                get_observations=True, get_infos=True, **asked
            )
        observations, infos = map(self._by_agent, _arrays(result))
        return observations, infos

    def step(self, actions: ByAgent) -> Stepped:
        given = [np.asarray(actions[agent]) for agent in self._agents]
        with self._own_torch():
            result = _unwrapped(self._env.step)([torch.from_numpy(own) for own in given])
        observations, rewards, terminated, truncated, infos = _arrays(result)
        for info, own in zip(infos, given, strict=True):
            info.setdefault(EFFORT, effort(own))
        observations, rewards, infos = map(self._by_agent, (observations, rewards, infos))
        return Stepped(observations, rewards, infos, terminated.ravel(), truncated.ravel())

    def render(self) -> Any:
        require_display("VMAS")
        return self._env.render(mode="rgb_array")

    def close(self) -> None:
        if self._env.viewer:
            self._env.viewer.close()
            self._env.viewer = None


def _unwrapped(method: Any) -> Callable[..., Any]:
    return partial(inspect.unwrap(method.__func__), method.__self__)


def _arrays(value: Any) -> Any:
    """Tensors, in any lists and dicts, as NumPy's arrays."""
    if isinstance(value, torch.Tensor):
        return value.detach().numpy()
    if isinstance(value, dict):
        return {key: _arrays(inner) for key, inner in value.items()}
    return [_arrays(inner) for inner in value]


def _as_gymnasium(space: Any) -> spaces.Space[Any]:
    """VMAS describes its spaces with the classes of the old `gym`."""
    match type(space).__name__:
        case "Dict":
            return spaces.Dict({key: _as_gymnasium(inner) for key, inner in space.spaces.items()})
        case "Discrete":
            return spaces.Discrete(space.n)
        case "MultiDiscrete":
            return spaces.MultiDiscrete(space.nvec)
    return spaces.Box(space.low, space.high, dtype=space.dtype.type)
