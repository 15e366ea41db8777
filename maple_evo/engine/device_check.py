"""What a launch does about a GPU before it begins."""

from maple_evo.envs.contract import BatchedEnv
from maple_evo.rl_inner.devices import has_a_gpu

UNUSED = (
    "a GPU was seen, but `device: auto` stays on the CPU, since our GPU path has not yet run on a "
    "real one; set `device: cuda` to try it"
)


def checked_device(device: str, env: BatchedEnv) -> list[str]:
    """Refuses a GPU that disagrees with the CPU. -> what the user should be told"""
    if device == "cuda":
        from maple_evo.rl_inner.learners.gpu_check import check_against_cpu  # and so torch

        check_against_cpu(env)
    return [UNUSED] if device == "auto" and has_a_gpu() else []
