"""Updates of team TD3 in one compiled loop. `learners/team_td3.py` defines them in torch."""

import math
from collections.abc import Callable
from typing import Any, Generic, NamedTuple, TypeVar

import numpy as np
from numba.extending import register_jitable

from maple_evo.envs.compiler import compiled
from maple_evo.rl_inner.kernels.adam import Trainable
from maple_evo.rl_inner.kernels.backprop import Chain, Floats, Integers, aligned, kept_size
from maple_evo.rl_inner.kernels.training import descend, follow, observe, run, run_back

Array = TypeVar("Array")  # NumPy's or torch's
ZERO, ONE, ILLEGAL = np.float32(0), np.float32(1), np.float32(-1e9)
LOWER_SHARE = np.float32(0.75)  # of a target, what comes from the critic that promises less
TEMPERATURE = np.float32(0.05)  # of the softmax that a discrete actor imitates, in ranges of Q
TINY = np.float32(1e-9)
Fields = tuple[Any, ...]  # those of a named tuple: numba takes plain ones from Python far faster


class TeamBatch(NamedTuple, Generic[Array]):
    """Each is [updates, moves, width], with a step's moves in a row, or [updates, steps, width]."""

    inputs: Array  # the actor's: observation, identity and preference
    time: Array  # which only the critics see
    present: Array  # 1 if somebody makes this move, and otherwise 0
    masks: Array
    actions: Array
    weights: Array  # the mover's preference, for values in the critics' units; 0 for nobody
    next_inputs: Array
    next_time: Array
    next_present: Array
    next_masks: Array
    noise: Array  # on a continuous next action
    rewards: Array  # by step, for each objective
    discounts: Array  # by step


class TeamPlan(NamedTuple):
    """What is the same in all of the updates."""

    edges: Integers  # where each group of discrete choices starts and ends; [0] if continuous
    since_actor: int  # the critic updates since the actor's last one
    policy_delay: int
    lr: float
    actor_lr: float
    tau: np.float32
    saturation: np.float32


class _Work(NamedTuple):
    """Scratch. A `d` marks the loss's gradient, and a `flat_` array is a view with one row for
    each network."""

    critic_inputs: Floats  # [moves, width]
    flat_critic_inputs: Floats
    dinputs: Floats
    flat_dinputs: Floats
    flat_inputs: Floats  # [updates, moves * width], views of the batch
    flat_next_inputs: Floats
    logits: Floats  # [moves, action], and later their gradient
    flat_logits: Floats
    actions: Floats  # [moves, action]
    values: Floats  # [2, moves, terms, objectives], and later their gradient
    flat_values: Floats
    totals: Floats  # [2, steps, objectives]
    y: Floats  # [steps, objectives]
    utilities: Floats  # [moves, action]
    dactor: Floats
    dcritics: Floats
    actor_activations: Floats
    critic_activations: Floats
    nothing: Floats


@register_jitable
def _fill(inputs: Floats, time: Floats, actions: Floats, critic_inputs: Floats) -> None:
    """A critic reads the actor's inputs, the time, and the action if that is continuous."""
    observe(inputs, critic_inputs)
    first = inputs.shape[1] + 1
    for move in range(len(inputs)):
        critic_inputs[move, first - 1] = time[move, 0]
        for i in range(critic_inputs.shape[1] - first):
            critic_inputs[move, first + i] = actions[move, i]


@register_jitable
def _squash(logits: Floats, noise: Floats, actions: Floats) -> None:
    for move in range(len(logits)):
        for i in range(logits.shape[1]):
            action = math.tanh(logits[move, i])
            actions[move, i] = (
                min(max(action + noise[move, i], -ONE), ONE) if len(noise) else action
            )


@register_jitable
def _greedy(logits: Floats, masks: Floats, edges: Integers, actions: Floats) -> None:
    for move in range(len(logits)):
        for group in range(len(edges) - 1):
            best, highest = edges[group], ILLEGAL
            for i in range(edges[group], edges[group + 1]):
                actions[move, i] = ZERO
                if masks[move, i] and logits[move, i] > highest:
                    best, highest = i, logits[move, i]
            actions[move, best] = ONE


@register_jitable
def _add_up(values: Floats, actions: Floats, present: Floats, totals: Floats) -> None:
    """The team's Q in each step: each mover's first term, and those of its discrete choices."""
    critics, steps, objectives = totals.shape
    slots = values.shape[1] // steps
    for critic in range(critics):
        for step in range(steps):
            for k in range(objectives):
                total = ZERO
                for move in range(step * slots, (step + 1) * slots):
                    value = values[critic, move, 0, k]
                    for term in range(1, values.shape[2]):
                        value += actions[move, term - 1] * values[critic, move, term, k]
                    total += present[move, 0] * value
                totals[critic, step, k] = total


@register_jitable
def _targets(
    totals: Floats, weights: Floats, rewards: Floats, discounts: Floats, y: Floats
) -> None:
    steps, objectives = y.shape
    slots = len(weights) // steps
    for step in range(steps):
        lead = ZERO  # of the first critic over the second, under the movers' preferences
        for move in range(step * slots, (step + 1) * slots):
            for k in range(objectives):
                lead += weights[move, k] * (totals[0, step, k] - totals[1, step, k])
        first_share = ONE - LOWER_SHARE if lead > 0 else LOWER_SHARE
        for k in range(objectives):
            future = first_share * totals[0, step, k] + (ONE - first_share) * totals[1, step, k]
            y[step, k] = rewards[step, k] + discounts[step, 0] * future


@register_jitable
def _value_gradients(
    totals: Floats, y: Floats, actions: Floats, present: Floats, values: Floats
) -> float:
    """Replace `values` by the gradient of the squared error. -> that error"""
    critics, steps, objectives = totals.shape
    slots, loss = values.shape[1] // steps, 0.0
    for critic in range(critics):
        for step in range(steps):
            for k in range(objectives):
                error = totals[critic, step, k] - y[step, k]
                loss += error * error / steps
                for move in range(step * slots, (step + 1) * slots):
                    slope = np.float32(2 / steps) * error * present[move, 0]
                    values[critic, move, 0, k] = slope
                    for term in range(1, values.shape[2]):
                        values[critic, move, term, k] = slope * actions[move, term - 1]
    return loss


@register_jitable
def _softmax(scores: Floats, mask: Floats, start: int, stop: int) -> None:
    """In place, over the legal ones of these choices."""
    highest, total = ILLEGAL, ZERO
    for i in range(start, stop):
        scores[i] = scores[i] if mask[i] else ILLEGAL
        highest = max(highest, scores[i])
    for i in range(start, stop):
        scores[i] = math.exp(scores[i] - highest)
        total += scores[i]
    for i in range(start, stop):
        scores[i] /= total


@register_jitable
def _range(utilities: Floats, mask: Floats, start: int, stop: int) -> np.float32:
    highest, lowest = ILLEGAL, -ILLEGAL
    for i in range(start, stop):
        if mask[i]:
            highest, lowest = max(highest, utilities[i]), min(lowest, utilities[i])
    return max(highest - lowest, ZERO)


@register_jitable
def _imitation_gradients(
    values: Floats, weights: Floats, masks: Floats, present: Floats, plan: TeamPlan, work: _Work
) -> None:
    """Replace the logits by the gradient of their cross-entropy to the critics' softmax."""
    logits, utilities, edges = work.logits, work.utilities, plan.edges
    moves, usual_range, count = len(logits), ZERO, ZERO
    for move in range(moves):
        for i in range(logits.shape[1]):
            utility = ZERO
            for k in range(weights.shape[1]):
                utility += weights[move, k] * values[0, move, 1 + i, k]
            utilities[move, i] = utility
        for group in range(len(edges) - 1):
            spread = _range(utilities[move], masks[move], edges[group], edges[group + 1])
            usual_range, count = usual_range + present[move, 0] * spread, count + present[move, 0]
    usual_range /= count
    for move in range(moves):
        for group in range(len(edges) - 1):
            start, stop = edges[group], edges[group + 1]
            spread = _range(utilities[move], masks[move], start, stop) + usual_range
            for i in range(start, stop):
                utilities[move, i] /= TEMPERATURE * spread + TINY
            _softmax(utilities[move], masks[move], start, stop)
            _softmax(logits[move], masks[move], start, stop)
        for i in range(logits.shape[1]):
            logits[move, i] = present[move, 0] * (logits[move, i] - utilities[move, i]) / moves


@register_jitable
def _ascent_gradients(
    q: Chain, critic: Floats, weights: Floats, present: Floats, plan: TeamPlan, work: _Work
) -> None:
    """Replace the logits by the gradient of saturation x logits² - λ·Q(o, tanh(logits))."""
    moves, width = work.logits.shape
    for move in range(moves):
        for k in range(weights.shape[1]):
            work.values[0, move, 0, k] = -weights[move, k]
    run_back(q, critic, work.critic_activations, work.flat_values, work.flat_dinputs, work.nothing)
    first = work.dinputs.shape[1] - width
    for move in range(moves):
        for i in range(width):
            slope = work.dinputs[move, first + i] * (ONE - work.actions[move, i] ** 2)
            penalty = np.float32(2) * plan.saturation * work.logits[move, i]
            work.logits[move, i] = present[move, 0] * (slope + penalty) / np.float32(moves)


@register_jitable
def _is_actors_turn(plan: TeamPlan, update: int) -> bool:
    return (plan.since_actor + update + 1) % plan.policy_delay == 0


@register_jitable
def _gradients(
    actor: Trainable, critics: Trainable, pi: Chain, q: Chain, plan: TeamPlan,
    batch: TeamBatch[Floats], work: _Work, update: int,
) -> float:  # fmt: skip
    """Fills `dcritics`, and `dactor` in the actor's turn. -> the critics' loss"""
    nothing, is_discrete, now = work.nothing, len(plan.edges) > 1, slice(update, update + 1)
    inputs, time, present = batch.inputs[update], batch.time[update], batch.present[update]
    actions, weights = batch.actions[update], batch.weights[update]

    # y = r + γⁿ Σ_i Q'(o'_i, π'(o'_i))
    run(pi, actor.targets, work.flat_next_inputs[now], work.flat_logits, nothing)
    if is_discrete:
        _greedy(work.logits, batch.next_masks[update], plan.edges, work.actions)
    else:
        _squash(work.logits, batch.noise[update], work.actions)
    _fill(batch.next_inputs[update], batch.next_time[update], work.actions, work.critic_inputs)
    run(q, critics.targets, work.flat_critic_inputs, work.flat_values, nothing)
    _add_up(work.values, work.actions, batch.next_present[update], work.totals)
    _targets(work.totals, weights, batch.rewards[update], batch.discounts[update], work.y)

    # Both critics descend |Σ_i Q(o_i, a_i) - y|².
    kept, is_actors_turn = work.critic_activations, _is_actors_turn(plan, update)
    _fill(inputs, time, actions, work.critic_inputs)
    run(q, critics.weights, work.flat_critic_inputs, work.flat_values, kept)
    if is_actors_turn:
        run(pi, actor.weights, work.flat_inputs[now], work.flat_logits, work.actor_activations)
        if is_discrete:
            _imitation_gradients(work.values, weights, batch.masks[update], present, plan, work)
    _add_up(work.values, actions, present, work.totals)
    loss = _value_gradients(work.totals, work.y, actions, present, work.values)
    run_back(q, critics.weights, kept, work.flat_values, nothing, work.dcritics)
    if not is_actors_turn:
        return loss

    if not is_discrete:
        first_critic = critics.weights[:1]
        _squash(work.logits, nothing, work.actions)
        _fill(inputs, time, work.actions, work.critic_inputs)
        run(q, first_critic, work.flat_critic_inputs, work.flat_values, kept)
        _ascent_gradients(q, first_critic, weights, present, plan, work)
    run_back(pi, actor.weights, work.actor_activations, work.flat_logits, nothing, work.dactor)
    return loss


def _advance(given: tuple[Fields, ...], start: int, stop: int) -> float:
    """An update has two stages: it finds its gradients, and it steps along them. This runs the
    stages from `start` to `stop`. -> the critics' last loss"""
    actor, critics = Trainable(*given[0]), Trainable(*given[1])
    pi, q, plan = Chain(*given[2]), Chain(*given[3]), TeamPlan(*given[4])
    batch, work, loss = TeamBatch(*given[5]), _Work(*given[6]), 0.0
    for stage in range(start, stop):
        if stage % 2 == 0:
            loss = _gradients(actor, critics, pi, q, plan, batch, work, stage // 2)
            continue
        descend(critics, work.dcritics, plan.lr)
        if _is_actors_turn(plan, stage // 2):
            descend(actor, work.dactor, plan.actor_lr)
            follow(actor.weights, actor.targets, plan.tau)
            follow(critics.weights, critics.targets, plan.tau)
    return loss


_compiled_advance = compiled(_advance, Trainable, Chain, TeamPlan, TeamBatch, _Work)


def updates(
    actor: Trainable, critics: Trainable, pi: Chain, q: Chain, plan: TeamPlan,
    batch: TeamBatch[Floats], mean: Callable[[Floats], Floats] | None = None,
) -> float:  # fmt: skip
    """`mean` averages each update's gradients over replicas. -> both critics' last losses"""
    gradients = np.zeros(critics.weights.size + actor.weights.size, np.float32)
    dcritics, dactor = np.split(gradients, [critics.weights.size])
    work = _work(pi, q, batch, dcritics.reshape(2, -1), dactor[None], len(plan.edges) > 1)
    given = tuple(map(tuple, (actor, critics, pi, q, plan, batch, work)))
    stages = 2 * len(batch.inputs)
    if mean is None:
        return _compiled_advance(given, 0, stages)
    loss = _compiled_advance(given, 0, 1)
    for stage in range(1, stages, 2):
        found = gradients if _is_actors_turn(plan, stage // 2) else dcritics
        found[:] = mean(found)
        loss = _compiled_advance(given, stage, min(stage + 2, stages)) or loss
    return loss


def _work(
    pi: Chain, q: Chain, batch: TeamBatch[Floats], dcritics: Floats, dactor: Floats,
    is_discrete: bool,
) -> _Work:  # fmt: skip
    (count, moves, width), (_, steps, objectives) = batch.inputs.shape, batch.rewards.shape
    action = batch.actions.shape[2]
    critic_width, terms = (width + 1, 1 + action) if is_discrete else (width + 1 + action, 1)
    critic_inputs, dinputs = np.zeros((2, moves, critic_width), np.float32)
    logits, actions, utilities = np.zeros((3, moves, action), np.float32)
    values = np.zeros((2, moves, terms, objectives), np.float32)
    return _Work(
        critic_inputs=critic_inputs,
        flat_critic_inputs=critic_inputs.reshape(1, -1),
        dinputs=dinputs,
        flat_dinputs=dinputs.reshape(1, -1),
        flat_inputs=batch.inputs.reshape(count, -1),
        flat_next_inputs=batch.next_inputs.reshape(count, -1),
        logits=logits,
        flat_logits=logits.reshape(1, -1),
        actions=actions,
        values=values,
        flat_values=values.reshape(2, -1),
        totals=np.zeros((2, steps, objectives), np.float32),
        y=np.zeros((steps, objectives), np.float32),
        utilities=utilities,
        dactor=dactor,
        dcritics=dcritics,
        actor_activations=aligned(1, kept_size(pi, moves)),
        critic_activations=aligned(2, kept_size(q, moves)),
        nothing=np.zeros((0, 0), np.float32),
    )
