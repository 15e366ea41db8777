"""Small configs, real processes, and a way to compare archives."""

import contextlib
import json
import multiprocessing
import os
import pkgutil
import subprocess
import sys
import time
from pathlib import Path

import h5py
import numpy as np
import psutil

import maple_evo
from maple_evo.archive.policy import Architecture, Policy
from maple_evo.config.registry import METHODS
from maple_evo.config.yaml_file import read_file
from maple_evo.envs.registry import TASKS
from maple_evo.methods.baselines.flat_keys import FlatKeys
from maple_evo.methods.choice import LEARNERS

ROOT = Path(__file__).parents[2]
BIN = Path(sys.executable).parent


SMALL = {
    "hidden": [8], "critic_hidden": [8], "updates": 3, "batch": 16, "replay": 1500, "steps": 60,
    "rounds": 2, "epochs": 1, "minibatches": 2, "planner_hidden": [5], "encoder": 3, "anchors": 5,
    "teams": 3, "block": 2, "variants": 2, "mixes": 2, "children": 4, "survivors": 6, "episodes": 3,
    "exploration": 3, "exploration_steps": 0, "refresh": {"every": 2, "confidence": 0.5},
    "generations_per_weight": 2, "places": 2, "population": 4, "elites": 2,
    "lessons": 2, "renewals": 2, "heats": 1, "scouts": 0, "exploring_share": 0,
}  # fmt: skip


# Each map of `combat` compiles kernels of its own from the same functions, so one stands for all.
KINDS_OF_TASK = [name for name in TASKS if name not in ("combat:2s3z", "combat:8m")]


def shrunk(known, name, **given):
    settings = pkgutil.resolve_name(known[name])
    fields = settings.flat_fields() if issubclass(settings, FlatKeys) else settings.model_fields
    return {"name": name, **{key: value for key, value in SMALL.items() if key in fields}, **given}


def small(env="assurance", generations=3, output="out", method=(), learner=(), **top):
    """Every step of a method, in several blocks, at a size that takes milliseconds."""
    method = shrunk(METHODS, **{"name": "maple", **dict(method)})
    if method["name"] == "maple":
        method.setdefault("learner", shrunk(LEARNERS, **{"name": "td3", **dict(learner)}))
    budget = {"generations": generations}
    top = {"budget": budget, "output": str(output), "report_episodes": 8, **top}
    return {"env": env, "method": method, **top}


def mixed(*arguments, method=(), **keys):
    learners = [shrunk(LEARNERS, name) for name in ("td3", "pcma")]
    return small(*arguments, method={"learner": learners, **dict(method)}, **keys)


def toy(name, **args):
    return {"name": f"toys:{name}", "args": args}


def game(name, **args):
    return {"name": f"games:{name}", "args": args}


def awkward(name, **args):
    return {"name": f"awkward:{name}", "args": args}


def ready(stem, env=(), **keys):
    """A config of `runs/`, with a small method. `env` replaces some keys of that block."""
    block = read_file(ROOT / f"runs/{stem}.yaml")[0]["env"] | dict(env)
    method = {"anchors": None, "variants": 0, "episodes": 1, "children": 1, "exploration": 1}
    return small(block, 1, method=method, report_episodes=2, **keys)


def write(config, name="config.yaml"):
    Path(name).write_text(json.dumps(config))
    return name


def start(*arguments, ranks=None, env=(), **options):
    launcher = [BIN / "mpirun", "-n", str(ranks)] if ranks else []
    return subprocess.Popen(
        [*launcher, BIN / "maple-evo", *map(str, arguments)],
        env={**os.environ, **dict(env)},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        **options,
    )


def on_ranks(ranks, *configs):
    """Several runs in one launch, which is the slow part. Every rank must get each archive."""
    script = f"import maple_evo\nfor config in {configs!r}: assert maple_evo.run(config).teams"
    subprocess.run(
        [BIN / "mpirun", "-n", str(ranks), sys.executable, "-c", script], check=True, timeout=300
    )


def forked(config):
    """A run in a real process of its own, without the seconds that imports take."""
    import warm

    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["warm"])
    process = context.Process(target=warm.run, args=(config,))
    process.start()
    return process


def finish(process, timeout=300):
    try:
        out, err = process.communicate(timeout=timeout)
    except subprocess.TimeoutExpired:
        kill(process)
        raise
    return subprocess.CompletedProcess(process.args, process.returncode, out, err)


def command(*arguments, status=0, **options):
    result = finish(start(*arguments, **options))
    assert result.returncode == status, result.stderr
    return result


def family(process):
    parent = psutil.Process(process.pid)
    return [*parent.children(recursive=True), parent]


def is_dead(process):
    with contextlib.suppress(psutil.NoSuchProcess):
        return process.status() == psutil.STATUS_ZOMBIE
    return True


def kill(process):
    """SIGKILL the launcher and every rank."""
    victims = family(process)
    for victim in victims:
        with contextlib.suppress(psutil.NoSuchProcess):
            victim.kill()
    process.communicate()
    until(lambda: all(map(is_dead, victims)))


def until(condition, timeout=180, pause=0.01):
    deadline = time.monotonic() + timeout
    while not condition():
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(pause)


def await_line(process, start):
    seen = []
    for line in process.stderr:
        if line.startswith(start):
            return line
        seen.append(line)
    raise AssertionError(f"no line starts with {start!r}:\n{''.join(seen)}")


def generation(run="out"):
    return maple_evo.open_archive(run).generation if Path(run, "archive.h5").exists() else 0


def everything(run):
    """Every attribute and dataset of an archive, but for clock times and the config's text."""
    with h5py.File(Path(run) / "archive.h5") as file:
        found = {name: np.asarray(value).tolist() for name, value in file.attrs.items()}
        names = []
        file.visit(names.append)
        for name in set(names) - {"history/seconds", "config"}:
            if isinstance(file[name], h5py.Dataset):
                values = np.asarray(file[name][()])
                found[name] = values.tolist() if values.dtype.kind == "O" else values.tobytes()
    return found


def random_policy(sizes, rng, **shape):
    architecture = Architecture(sizes=sizes, **shape)
    weights = rng.normal(0, 1.2 / np.sqrt(max(sizes)), architecture.size)
    weights[sizes[0] : 2 * sizes[0]] = rng.uniform(0.5, 3, sizes[0])
    return Policy(architecture, weights)


def numpy_actions(weights, sizes, observations):
    """The forward pass as docs/archive.md gives it, in float64."""
    weights, inputs = np.asarray(weights, float), sizes[0]
    x, at = (observations - weights[:inputs]) * weights[inputs : 2 * inputs], 2 * inputs
    for outputs in sizes[1:]:
        matrix = weights[at : at + inputs * outputs].reshape(inputs, outputs)
        at += inputs * outputs
        x = np.tanh(x @ matrix + weights[at : at + outputs])
        at, inputs = at + outputs, outputs
    return x


def play_with_act(env, team, seed):
    """One episode through PettingZoo's own API. -> rewards summed over agents and steps"""
    observations, infos = env.reset(seed=seed)
    team.reset()
    total = 0.0
    while env.agents:
        actions = team.act({a: observations[a] for a in env.agents}, infos)
        observations, rewards, _, _, infos = env.step(actions)
        total += np.sum(list(rewards.values()), axis=0, dtype=float)
    return total
