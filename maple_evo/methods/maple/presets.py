"""The defaults of `maple` that depend on its preset, its environment and its learners."""

from collections.abc import Sequence

from maple_evo.envs.spec import EnvSpec
from maple_evo.rl_inner.learner import LearnerSettings
from maple_evo.rl_inner.settings.team_td3 import TeamTd3Settings

# Each pair is a default where steps are cheap, and one where they cost 100 times more.
PAPER: dict[str, tuple[float, float]] = {
    "margin": (0.0, 0.15),
    "lessons": (1, 1),
    "exploration": (128, 16),
    "exploration_steps": (0, 2000),
    "reuse": (False, True),
    "variants": (4, 2),
    "mixes": (12, 4),
    "children": (24, 6),
    "renewals": (0, 0),
    "episodes": (32, 2),
    "heats": (0, 0),
    "survivors": (32, 12),
    "exploring_share": (0.0, 0.0),
    "candidate_steps": (0, 0),
    "refresh": (10, 10),
}
# With any learner but the default one.
UNSTEERED = PAPER | {
    "lessons": (4, 2),
    "exploration": (32, 8),
    "exploration_steps": (6400, 2000),
    "variants": (0, 0),
    "mixes": (4, 2),
    "children": (8, 4),
    "renewals": (20, 8),
    "episodes": (16, 2),
    "heats": (3, 2),
    "survivors": (32, 32),
    "refresh": (0, 0),
}
STEERED = UNSTEERED | {
    "exploring_share": (0.5, 0.67),
    "exploration": (32, 2),
    "variants": (1, 2),
    "renewals": (16, 24),
    "candidate_steps": (0, 8000),
    "survivors": (48, 48),
    "refresh": (1, 1),
}
INTRICATE = {"exploration_steps": 1000, "episodes": 1, "heats": 1, "exploring_share": 0.8}
STEERED_ANCHORS = {1: 4, 2: 16, 3: 21, 4: 24}  # by the number of objectives
ON_A_GPU = {"lessons": 16, "episodes": 128, "heats": 1}
GPU_EXPLORED_MOVES, GPU_EXPLORED_VALUES = 819_200, 2**25  # the most for one lesson
SCOUTED_MOVES = 64_000  # by all seats, in a generation
SCOUTED_CHOICES = 2048  # seats times actions, past which a batch of scripts takes over 250 MB


def has_discrete_cem(spec: EnvSpec) -> bool:
    """Whether CEM takes the wider spread, and the further variants, that discrete actions need."""
    return not spec.has_cheap_steps and spec.has_discrete_actions


def can_scout(spec: EnvSpec, learners: Sequence[LearnerSettings]) -> bool:
    """Scouts can teach only discrete choices, and only to networks without a planner."""
    shapes = [learner.architecture(spec, 0) for learner in learners]
    discrete = all(role.actions.kind == "discrete" for role in spec.roles)
    return discrete and not any(shape.planner for shape in shapes)


def gpu_defaults(spec: EnvSpec) -> dict[str, int]:
    """For the default learner. Thousands of episodes take a GPU about as long as a few."""
    moves = min(GPU_EXPLORED_MOVES, GPU_EXPLORED_VALUES // spec.observation_width)
    episodes = moves // (len(spec.seats) * (spec.horizon or 1))
    return ON_A_GPU | {"exploration": max(episodes, int(STEERED["exploration"][0]))}


def preset_defaults(
    paper: bool, spec: EnvSpec, learners: Sequence[LearnerSettings]
) -> dict[str, float]:
    is_steered = isinstance(learners[0], TeamTd3Settings) and not paper
    table = PAPER if paper else STEERED if is_steered else UNSTEERED
    defaults = {
        name: cheap if spec.has_cheap_steps else costly for name, (cheap, costly) in table.items()
    }
    defaults["anchors"] = max(7, len(spec.objectives) + 1)
    if is_steered:
        defaults["anchors"] = STEERED_ANCHORS[min(len(spec.objectives), 4)]
        if spec.is_intricate:
            defaults |= INTRICATE
    if not paper:  # a call steps all of a simulator's worlds for little more than one
        defaults["exploration"] = max(defaults["exploration"], spec.worlds)
    if paper and has_discrete_cem(spec):
        defaults["variants"] = 6
    scripts_fit = len(spec.seats) * spec.action_width <= SCOUTED_CHOICES
    has_embedding = any(learner.architecture(spec, 0).embedding for learner in learners)
    suits_scouts = can_scout(spec, learners) and (is_steered or not has_embedding)
    scouting = not paper and scripts_fit and suits_scouts
    defaults["scouts"] = SCOUTED_MOVES // max(len(spec.seats), 2) if scouting else 0
    if not all(learner.off_policy for learner in learners):
        defaults["lessons"] = 1  # on-policy learners have rounds of their own
    return defaults
