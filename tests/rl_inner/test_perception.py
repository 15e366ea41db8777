"""Memory and convolutions: every back end computes the same features."""

import numpy as np
import pytest
import torch
from hypothesis import example, given, settings
from hypothesis import strategies as st
from pydantic import ValidationError

from maple_evo.archive.perception import CLIP, NORMALISER, Perception
from maple_evo.archive.policy import Architecture, Planner, Policy
from maple_evo.archive.records import Member, Team
from maple_evo.envs.spec import BoxActions, Part, Role
from maple_evo.rl_inner.learners.perception import learned_features
from maple_evo.rl_inner.rollout import Match, play
from maple_evo.rl_inner.rollouts.numpy_layers import perceive
from maple_evo.rl_inner.rollouts.senses import pack_senses, perceive_now
from maple_evo.rl_inner.settings.perception import perception_of
from maple_evo.rl_inner.tensors.networks import Networks

from harness import random_policy
from lessons import environment

sides = st.integers(5, 55)
images = st.one_of(
    st.tuples(sides, sides, st.integers(1, 4)),
    st.tuples(st.integers(1, 4), sides, sides),
    st.tuples(st.integers(12, 30), st.integers(12, 30)),
)
observations = st.lists(st.one_of(images, st.tuples(st.integers(1, 40))), min_size=1, max_size=3)


def perception_for(shapes, memory):
    actions = BoxActions(shape=(1,), low=(-1,), high=(1,))
    role = Role(name="", observation=[Part(shape=shape) for shape in shapes], actions=actions)
    return perception_of(role, memory, convolve=True)


def perceiving_policy(perception, rng, actions=2, **shape):
    architecture = Architecture(sizes=(1, 8, actions), **shape).behind(perception)
    weights = np.zeros(architecture.size, np.float32)
    for name, part in architecture.views(weights).items():
        part[:] = rng.normal(0, 1 / np.sqrt(len(part)), part.shape)
        if name.endswith("normaliser"):
            part[1] = rng.uniform(0.5, 2, part.shape[1])
    return Policy(architecture, weights)


def compiled_features(policy, seen, moves):
    """seen: [steps, worlds, observed]; moves: [steps, worlds] -> [steps, worlds, features]"""
    senses = pack_senses([Member(policy.id)], {policy.id: policy})
    features, found = senses.blank_features(seen.shape[1]), []
    for observed, alive in zip(seen, moves, strict=True):
        perceive_now(senses, observed[:, None].copy(), alive[:, None].copy(), features)
        found.append(features[:, 0].copy())
    return np.array(found)


@settings(max_examples=15)
@given(observations, st.booleans(), st.integers(1, 32))
@example([(3,)], True, 32)
@example([(2,), (3, 7, 7), (5,), (50, 5, 1)], True, 5)
@example([(65, 17, 3)], False, 32)
def test_the_kernel_numpy_and_torch_agree_while_agents_sit_steps_out(shapes, memory, worlds):
    perception = perception_for(shapes, memory) or perception_for(shapes, True)
    rng = np.random.default_rng(worlds)
    policy = perceiving_policy(perception, rng)
    seen = rng.normal(0, 3, (4, worlds, perception.observed)).astype(np.float32)
    moves = rng.random((4, worlds)) < 0.7
    moves[0, 0] = True
    compiled = compiled_features(policy, seen, moves)

    arrays, state = perception.arrays(policy.parts()), np.zeros((worlds, perception.memory))
    for step, alive in enumerate(moves):
        features, following = perceive(perception.plain(), arrays, seen[step], state)
        state[alive] = following[alive]
        np.testing.assert_allclose(compiled[step, alive], features[alive], atol=1e-4)

    mean, scale = arrays[NORMALISER]
    inputs = ((seen[moves] - mean) * scale).clip(-CLIP, CLIP)[:, perception.order]
    network = Networks(torch.tensor(policy.perception_weights)[None], perception.parts)
    learned = learned_features(perception, network, torch.tensor(inputs), np.nonzero(moves)[1])
    np.testing.assert_allclose(compiled[moves][:, perception.values :], learned, atol=1e-4)

    alone = compiled_features(policy, seen[:, :1], moves[:, :1])
    np.testing.assert_array_equal(alone, compiled[:, :1])


@given(images)
def test_every_pixel_reaches_the_code(shape):
    for layer in perception_for([shape], False).layers[:-1]:
        for side, patch in zip(layer.image, layer.patch, strict=False):
            assert (side - patch) % layer.stride == 0
            assert patch >= min(layer.stride, side)


def test_channels_may_come_first_or_last():
    first, last = (perception_for([shape], False) for shape in [(3, 9, 7), (9, 7, 3)])
    assert first.layers == last.layers
    picture = np.random.default_rng(0).random((9, 7, 3))
    seen = picture.transpose(2, 0, 1).ravel()[first.order], picture.ravel()[last.order]
    np.testing.assert_array_equal(*(inputs[: picture.size] for inputs in seen))


def test_the_actor_also_takes_a_small_grid_as_it_is():
    perception = perception_for([(3, 7, 7), (2,), (20, 20, 3)], False)
    assert perception.value_places.tolist() == list(range(3 * 7 * 7 + 2))
    assert len(perception.outputs) == 2


@pytest.mark.parametrize("shape", [(200,), (8, 8), (6, 40), (2, 3, 4), (6, 6, 6, 6)])
def test_vectors_and_tables_get_no_convolutions(shape):
    assert perception_for([shape], False) is None


def test_members_with_and_without_memory_play_alike_in_the_compiled_loop_and_step_by_step():
    env, rng = environment("spread"), np.random.default_rng(0)
    role, planner = env.spec.roles[0], Planner(mode="learned", objectives=2, hidden=(5,), encoder=3)
    shape = {"actions": role.actions.size, "discrete": True, "planner": planner}
    remembering = perceiving_policy(perception_of(role, True, False), rng, **shape)
    plain = random_policy((role.observation_size, 8, role.actions.size), rng, discrete=True)
    policies = {policy.id: policy for policy in (remembering, plain)}
    team = Team((Member(remembering.id, preference=(0.5, 0.5)), Member(plain.id)))
    fused, stepped = (
        play(env, [Match(team, np.arange(40), step_limit=limit)], policies, record=True)
        for limit in (None, env.spec.horizon)
    )
    for ours, theirs in zip(fused.trajectories, stepped.trajectories, strict=True):
        np.testing.assert_array_equal(ours.actions, theirs.actions)
        np.testing.assert_array_equal(ours.proposed, theirs.proposed)
    assert len(np.unique(fused.trajectories[0].actions[:, :, 0].argmax(axis=-1))) > 1


def test_variation_changes_the_memory_and_no_normaliser():
    policy = perceiving_policy(perception_for([(4,)], True), np.random.default_rng(0))
    before, after = policy.parts(), policy.with_parameters(policy.parameters + 1).parts()
    unchanged = {name for name in before if (before[name] == after[name]).all()}
    assert unchanged == {"normaliser", NORMALISER}
    assert "memory.state_weight" in before


def test_a_damaged_description_never_reaches_the_kernels():
    sound = perception_for([(7, 7, 3)], True).model_dump()
    (image,) = sound["images"]
    wide_patch = image | {"stages": [image["stages"][0] | {"patch": (9, 3)}]}
    for damage in (
        {"observed": 100},
        {"memory": 20},
        {"images": [image] * 2},
        {"images": [wide_patch]},
    ):
        with pytest.raises(ValidationError):
            Perception(**sound | damage)
    with pytest.raises(ValidationError, match="does not fit"):
        Architecture(sizes=(5, 2), perception=sound)
