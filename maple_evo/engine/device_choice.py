"""Whether a launch runs on the GPU."""

from typing import NamedTuple

from maple_evo.config.schema import Config
from maple_evo.envs.contract import BatchedEnv
from maple_evo.rl_inner.devices import DeviceError, check_device, has_a_gpu


class Choice(NamedTuple):
    config: Config  # whose `device` is cuda if it does
    remark: str = ""  # why `auto` has left a GPU unused


def for_a_new_run(config: Config, env: BatchedEnv, ranks: int) -> Choice:
    """`auto` takes a GPU for the runs that are shaped to fill one. Others would not gain."""
    if config.device == "auto" and has_a_gpu():
        if ranks > 1:
            return _declined(config, "it would leave this launch's other ranks idle")
        if not config.on("cuda").fills_a_gpu(env.spec):
            return _declined(config, "this task, method, width or budget would not fill it")
        return _if_it_works(config, env)
    return _as_written(config, env)


def for_a_stored_run(config: Config, env: BatchedEnv, stored_device: str) -> Choice:
    """`auto` stays where the run was, if it can."""
    if config.device == "auto" and stored_device == "cuda" and has_a_gpu():
        return _if_it_works(config, env)
    return _as_written(config, env)


def _as_written(config: Config, env: BatchedEnv) -> Choice:
    if config.device == "cuda":
        _check(env)
    return Choice(config)


def _if_it_works(config: Config, env: BatchedEnv) -> Choice:
    try:
        _check(env)
    except DeviceError as error:
        return _declined(config, f"it cannot be used ({error})")
    return Choice(config.on("cuda"))


def _check(env: BatchedEnv) -> None:
    check_device("cuda")
    from maple_evo.rl_inner.learners.gpu_check import check_against_cpu  # and so torch

    check_against_cpu(env)


def _declined(config: Config, reason: str) -> Choice:
    return Choice(config, f"a GPU was seen, but `device: auto` stays on the CPU: {reason}")
