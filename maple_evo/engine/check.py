"""Tries a config without writing anything: its environment, and what its run will cost."""

import math
import time
from collections.abc import Iterator, Sequence
from contextlib import closing
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import NDArray
from threadpoolctl import threadpool_limits

from maple_evo.archive.records import Scores
from maple_evo.config.load import Source, load_config
from maple_evo.config.schema import Config
from maple_evo.engine.device_check import checked_device
from maple_evo.engine.memory import check_memory, estimate_memory, resident_bytes
from maple_evo.engine.warm_start import read_warm_start
from maple_evo.envs.contract import BatchedEnv
from maple_evo.envs.guard import Guarded
from maple_evo.envs.settings import STEP_LIMIT
from maple_evo.envs.spec import EnvSpec
from maple_evo.envs.survey import survey
from maple_evo.envs.tallies import recounted
from maple_evo.envs.together import fixed_group, together_of
from maple_evo.pool.policy_store import PolicyStore
from maple_evo.pool.pool import Pool
from maple_evo.pool.scheduler import Ranks
from maple_evo.rl_inner.data.recall import past_matters
from maple_evo.rl_inner.data.trajectories import Trajectories
from maple_evo.rl_inner.devices import check_device
from maple_evo.rl_inner.rollout import Match, Played, blank_team, compile_for, play
from maple_evo.rl_inner.rollouts.forward import Exploration
from maple_evo.rl_inner.rollouts.packing import WORLDS
from maple_evo.rl_inner.settings.built_in import BuiltInSettings
from maple_evo.seeds import Seeds

PLAY_SECONDS, MOST_EPISODES = 2.0, 1024
TRIAL_SECONDS = 5.0  # whole generations are timed only if their steps take less than this
COMPARED_STARTS = 8
RECORDED_VALUES = 4_000_000  # of observations, in which to look for a use for memory
PAST_MATTERS = (
    "what an agent saw earlier helps to predict what its action earns, so it may do better with "
    "`memory: true` in `method`"
)
ONE_AT_A_TIME = (
    "env.instances has no effect: its episodes share a simulator or the global random "
    "generators, so they are played one at a time"
)


def check_config(source: Source, overrides: Sequence[str]) -> dict[str, Any]:
    config, folder = load_config(source, overrides)
    ranks = Ranks()
    check_device(config.device)
    with closing(ranks.local), threadpool_limits(1):
        ranks.local.start(config.env, folder)
        env = ranks.local.env
        surveyed = survey(env, config.env)
        evidence, spec = surveyed.evidence, env.spec
        remarks = checked_device(config.device, env)
        config = config.resolved(spec)
        resident = resident_bytes()
        check_memory(config, env, surveyed.has_chance)
        if config.warm_start:
            read_warm_start(config.warm_start, spec, PolicyStore())
        compile_for(env)
        scores, rate, repeatable, recorded = _play_at_random(env, Seeds(config.seed))
        evidence.add(scores.tallies[~scores.failed])
        evidence.check_totals()
        warnings = [
            *_warnings(env, scores, repeatable),
            *evidence.remarks(),
            *remarks,
        ]
        if config.env.instances > 1 and isinstance(env, Guarded) and not together_of(env):
            warnings.append(ONE_AT_A_TIME)
        roles = range(len(spec.roles))
        if _could_have_memory(config) and any(past_matters(recorded, spec, role) for role in roles):
            warnings.append(PAST_MATTERS)
        length = float(scores.finished.steps.mean())
        memory = estimate_memory(config, spec, length, surveyed.has_chance, resident)
        cost = _cost(config, ranks, float(scores.steps.mean()), rate)
    returns = scores.finished.returns
    if spec.rules:
        returns = recounted(returns, scores.finished.tallies, spec.rules, evidence.rules())
    returns = returns * spec.signs + 0.0
    objectives = zip(spec.objectives, evidence.rules(), returns.T, strict=True)
    return {
        "env": config.env.name,
        "turn_based": spec.turn_based,
        "discount": spec.discount,
        "roles": list(_roles(spec)),
        "objectives": [
            objective.model_dump()
            | {"aggregate": rule, "mean": row.mean(), "lowest": row.min(), "highest": row.max()}
            for objective, rule, row in objectives
        ],
        "episodes": scores.episodes,
        "episode_steps": float(scores.steps.mean()),
        "repeatable": repeatable,
        "steps_per_second": rate,
        **cost,
        "memory_bytes": memory.peak,
        "warnings": warnings,
    }


def _could_have_memory(config: Config) -> bool:
    """Its learners can train one, and do not. A user's own method may have no learner."""
    learners = getattr(config.method, "learner", None)
    return all(
        isinstance(learner, BuiltInSettings) and learner.can_perceive and not learner.memory
        for learner in (learners if isinstance(learners, tuple) else [learners])
    )


def _play_at_random(
    env: BatchedEnv, seeds: Seeds
) -> tuple[Scores, float, bool, list[Trajectories]]:
    """-> the scores, steps a second, whether the first episodes come out the same again, and the
    steps of some episodes"""
    team, policies = blank_team(env.spec)
    size = _episodes_at_once(env)
    count = max(MOST_EPISODES // size, 2)
    batches = seeds.episodes("training", count * size).reshape(count, size)

    def episodes(batch: NDArray[np.int64], record: bool = False) -> Played:
        return play(env, [Match(team, batch, Exploration(1.0))], policies, record)

    first, began, parts = episodes(batches[0], record=True), time.monotonic(), []
    recorded = list(first.trajectories)
    room = RECORDED_VALUES // sum(played.observations.size for played in recorded)  # in batches
    timed: dict[bool, list[tuple[int, float]]] = {False: [], True: []}  # by whether they recorded
    for number, batch in enumerate(batches[1:]):
        start, record = time.perf_counter(), number < min(room, count // 2)
        played = episodes(batch, record)
        timed[record].append((int(played.scores[0].steps.sum()), time.perf_counter() - start))
        parts += played.scores
        recorded += played.trajectories
        if time.monotonic() - began > PLAY_SECONDS:
            break
    steps, seconds = np.sum(timed[False] or timed[True], axis=0)  # recording slows a fast task
    rate = float(steps / seconds)
    again = episodes(batches[0], record=True)
    pairs = zip(chain(*first.trajectories), chain(*again.trajectories), strict=True)
    repeatable = all(np.array_equal(*pair) for pair in pairs)
    return Scores.pooled(first.scores + parts), rate, repeatable, recorded


def _episodes_at_once(env: BatchedEnv) -> int:
    """Separate instances take turns, so two show as much as more would, and sooner."""
    if env.spec.plays_many_worlds:
        return WORLDS
    return max(fixed_group(env), 2) if together_of(env) else 1


def _starts_as_alone(env: BatchedEnv) -> bool:
    """Whether a batched simulator's first observations follow from each world's own seed."""
    team, policies = blank_team(env.spec)

    def starts(seeds: NDArray[np.int64]) -> list[NDArray[np.float32]]:
        played = play(env, [Match(team, seeds, step_limit=1)], policies, record=True)
        return [episode.observations[0, 0] for episode in played.trajectories]

    seeds = np.arange(min(fixed_group(env), COMPARED_STARTS))
    alone = [starts(seed)[0] for seed in seeds[:, None]]
    return np.allclose(starts(seeds), alone, atol=1e-5)


def _cost(config: Config, ranks: Ranks, length: float, rate: float) -> dict[str, Any]:
    spec = ranks.local.env.spec
    steps = config.method.steps_per_generation(spec, length)
    seconds = steps / rate
    if measured := seconds < TRIAL_SECONDS or config.fills_a_gpu(spec):
        method = config.method.build(spec, Seeds(config.seed))
        pool = Pool(ranks, method.plans, config.evaluation_device)
        pool.build(config.device, {})
        for generation in (1, 2):  # the first has no survivors yet, and loads the kernels
            began, before = time.monotonic(), pool.steps
            method.generation(pool, Seeds(config.seed, generation))
            seconds, steps = time.monotonic() - began, pool.steps - before
    each = {"steps": steps, "generations": 1, "minutes": seconds / 60}
    generations = min(math.ceil(n / each[unit]) for unit, n in config.budget.limits().items())
    return {
        "steps_per_generation": steps,
        "seconds_per_generation": seconds,
        "generation_measured": measured,
        "generations": generations,
        "seconds": generations * seconds,
    }


def _roles(spec: EnvSpec) -> Iterator[dict[str, Any]]:
    for index, role in enumerate(spec.roles):
        actions = role.actions
        sizes = actions.groups if actions.kind == "discrete" else [actions.size]
        kind = "discrete" if actions.kind == "discrete" else "continuous"
        if actions.nesting and actions.kind == "box":
            kind = "in several parts"
        yield {
            "name": role.name,
            "seats": spec.seat_roles.count(index),
            "observations": role.observation_size,
            "actions": f"{' x '.join(map(str, sizes))} {kind}",
            "mask": role.mask,
            "images": [
                {"shape": part.shape, "seen_as": part.image_shape}
                for part in role.observation
                if part.image_shape
            ],
        }


def _warnings(env: BatchedEnv, scores: Scores, repeatable: bool) -> Iterator[str]:
    spec = env.spec
    if not repeatable:
        yield "one seed gave two different episodes, so runs will not repeat; seed it in `reset`"
    if repeatable and fixed_group(env) > 1 and not _starts_as_alone(env):
        yield (
            "an episode's start depends on the worlds beside it. If one random draw serves them "
            "all, standard errors will be too small; then play one world at a time"
        )
    if isinstance(env, Guarded) and (retries := env.guard.retries):
        yield f"{retries} failed episodes were played again. The last: {env.guard.last_fault}"
    if isinstance(env, Guarded) and scores.failures:
        yield f"random play failed in {scores.failures} episodes. The last: {env.guard.last_fault}"
    if scores.cut_off.any() and not spec.horizon:
        yield f"episodes were cut off after {STEP_LIMIT:,} steps; set env.max_steps"
    if len(spec.objectives) == 1:
        yield "there is one objective, so the front will be one team; add some with env.objectives"
    for name, values in zip(spec.objective_names, scores.returns.T, strict=True):
        if not np.ptp(values):
            yield f"{name} never varied in random play, so learners may find no signal for it"
