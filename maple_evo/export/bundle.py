"""Writes the folder that bundle.md describes."""

import inspect
import io
import json
import re
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from maple_evo.archive.contents import Contents
from maple_evo.archive.perception import NORMALISER
from maple_evo.archive.policy import Policy
from maple_evo.archive.records import Member, Team
from maple_evo.envs import coder
from maple_evo.envs.contract import Step
from maple_evo.envs.spec import EnvSpec
from maple_evo.export import runtime
from maple_evo.export.graph import onnx_model
from maple_evo.output.files import Place, write_folder
from maple_evo.reuse.seat_check import check_seats
from maple_evo.rl_inner.rollouts import numpy_layers
from maple_evo.rl_inner.rollouts.forward import Choices, Exploration
from maple_evo.rl_inner.rollouts.packing import member_layers, member_weights
from maple_evo.rl_inner.rollouts.sides import Lineup, Side

BUNDLE_VERSION = 2
TEST_VECTORS = 16


def export(team: Team, contents: Contents, summary: dict[str, Any], folder: Place) -> Path:
    """`summary` has the team's returns, for the bundle's description."""
    spec, policies = EnvSpec(**contents.spec), contents.policies
    check_seats(team, spec, policies)
    files = {
        "README.md": Path(__file__).with_name("bundle.md").read_bytes(),
        "maple_team.py": _runtime_source().encode(),
        "maple_coding.py": inspect.getsource(coder).encode(),
    }
    built: dict[Member, tuple[bytes, bytes]] = {}
    agents = []
    for seat, (member, stem) in enumerate(zip(team.members, _stems(spec), strict=True)):
        policy, role = policies[member.policy], spec.role_of(seat)
        if member not in built:
            built[member] = _member_files(spec, seat, member, policy)
        files[f"{stem}.npz"], files[f"{stem}.onnx"] = built[member]
        planner, layers = policy.architecture.planner, member_layers(policy.architecture)
        perception = policy.architecture.perception
        agents.append(
            {
                "seat": spec.seats[seat],
                "member": member.id,
                "numpy": f"{stem}.npz",
                "onnx": f"{stem}.onnx",
                "planner": planner.mode if planner else None,
                **role.model_dump(exclude={"name"}),
                "perception": perception.plain() if perception else None,
                "layers": {
                    "planner": [asdict(layer) for layer in layers.planner],
                    "actor": [asdict(layer) for layer in layers.actor],
                },
            }
        )
    description = {
        "bundle_version": BUNDLE_VERSION,
        "env": spec.name,
        "objectives": [objective.model_dump() for objective in spec.objectives],
        "team": summary,
        "agents": agents,
    }
    return write_folder(folder, files | {"team.json": json.dumps(description, indent=1).encode()})


def _runtime_source() -> str:
    """runtime.py, with its two imports from this package made to work without it."""
    source = inspect.getsource(runtime).replace(f"from {coder.__name__} ", "from maple_coding ")
    layers_import = f"from {numpy_layers.__name__} import perceive, run_layers\n"
    return source.replace(layers_import, f"\n{inspect.getsource(numpy_layers)}\n")


def _member_files(spec: EnvSpec, seat: int, member: Member, policy: Policy) -> tuple[bytes, bytes]:
    """-> its NumPy file, and its ONNX file"""
    weights = member_weights(policy, member)
    mean, scale = weights.pop("normaliser")
    arrays: dict[str, NDArray[Any]] = {"mean": mean, "scale": scale, **weights}
    if perception := policy.architecture.perception:
        arrays |= perception.arrays(policy.parts())
    buffer = io.BytesIO()
    stored: dict[str, Any] = arrays | _test_vectors(spec, seat, member, policy)
    np.savez(buffer, **stored)
    return buffer.getvalue(), onnx_model(arrays, policy.architecture, spec.role_of(seat), member.id)


def _stems(spec: EnvSpec) -> list[str]:
    """The seats' names, if they are safe and distinct as file names on any system."""
    safe = all(re.fullmatch(r"\w[\w-]{0,99}", seat, re.ASCII) for seat in spec.seats)
    distinct = len({seat.lower() for seat in spec.seats}) == len(spec.seats)
    return [seat if safe and distinct else f"seat_{n}" for n, seat in enumerate(spec.seats)]


def _test_vectors(
    spec: EnvSpec, seat: int, member: Member, policy: Policy
) -> dict[str, NDArray[Any]]:
    """Observations with the spread that the policy met, and the engine's own actions for them."""
    role, rng = spec.role_of(seat), np.random.default_rng(0)
    alone = spec.model_copy(update={"seats": ("",), "seat_roles": (0,), "roles": (role,)})
    step, perception = Step.blank(alone, TEST_VECTORS), policy.architecture.perception
    mean, scale = policy.parts()[NORMALISER] if perception else policy.normaliser
    step.observations[:] = mean + rng.standard_normal(step.observations.shape) / scale
    step.alive[:] = True
    role_coder = coder.Coder(role.model_dump())
    for leaf in role_coder.leaves:
        if isinstance(leaf.coder, coder.Choices):
            for first, stop in leaf.coder.spans:
                group = step.masks[..., leaf.first + first : leaf.first + stop]
                draws = rng.random(group.shape)
                # Most choices are legal, and at least one always is.
                group[:] = (draws > 0.3) | (draws == draws.max(axis=2, keepdims=True))
    choices = Choices.blank(alone, np.zeros(TEST_VECTORS, np.int64), Exploration())
    side, remembered = Side(Lineup.of([member], {member.policy: policy}), choices), {}
    if perception and perception.memory:
        state = side.features[:, 0, -perception.memory :]
        state[:] = rng.uniform(-1, 1, state.shape)
        remembered = {"test.state": state.copy(), "test.next_state": state}
    side.decide(step.observations, step.masks, step.alive)
    actions = role_coder.actions(choices.actions[:, 0], step.masks[:, 0])
    planned = {"test.preference": choices.proposed[:, 0]} if policy.architecture.planner else {}
    return (
        planned
        | remembered
        | {
            "test.observation": step.observations[:, 0],
            "test.mask": step.masks[:, 0],
            **{f"test.{leaf.name}": leaf.of(actions) for leaf in role_coder.leaves},
        }
    )
