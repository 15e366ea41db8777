"""Each learner as a loop, an algorithm and a memory. Their settings name these functions.

This is the only place that chooses between compiled kernels and torch.
"""

from maple_evo.envs.contract import BatchedEnv
from maple_evo.rl_inner.learner import Block, Learner
from maple_evo.rl_inner.learners.agent_memory import AgentMemory
from maple_evo.rl_inner.learners.backend import Backend
from maple_evo.rl_inner.learners.compiled import CompiledBackend
from maple_evo.rl_inner.learners.fused_updates import FusedOnPolicyLearner, FusedTd3, FusedTeamTd3
from maple_evo.rl_inner.learners.joint_memory import JointMemory
from maple_evo.rl_inner.learners.maddpg import Maddpg
from maple_evo.rl_inner.learners.off_policy_loop import OffPolicyLearner
from maple_evo.rl_inner.learners.on_policy_loop import OnPolicyLearner
from maple_evo.rl_inner.learners.pcma import PLANNERS
from maple_evo.rl_inner.learners.pcma_sac import PcmaSac
from maple_evo.rl_inner.learners.ppo import Ppo
from maple_evo.rl_inner.learners.sac import Sac
from maple_evo.rl_inner.learners.shared_td3 import SharedMemory, SharedTd3
from maple_evo.rl_inner.learners.td3 import Td3
from maple_evo.rl_inner.learners.team_loop import TeamLearner
from maple_evo.rl_inner.learners.team_td3 import TeamTd3
from maple_evo.rl_inner.settings.off_policy import MaddpgSettings, PcmaSacSettings, SacSettings
from maple_evo.rl_inner.settings.on_policy import PpoSettings
from maple_evo.rl_inner.settings.planner import PcmaSettings
from maple_evo.rl_inner.settings.td3_settings import Td3Settings
from maple_evo.rl_inner.settings.team_td3 import TeamTd3Settings
from maple_evo.rl_inner.tensors import torch_device


def _backend(name: str) -> Backend:
    device = torch_device.choose_device(name)
    return CompiledBackend(device) if torch_device.is_compiled(name) else Backend(device)


def td3(settings: Td3Settings, env: BatchedEnv, block: Block, device: str) -> Learner:
    backend = _backend(device)
    algorithm = FusedTd3 if isinstance(backend, CompiledBackend) else Td3
    if settings.shared:
        return SharedTd3(algorithm, SharedMemory, settings, env.spec, block, backend)
    return OffPolicyLearner(algorithm, AgentMemory, settings, env.spec, block, backend)


def team_td3(settings: TeamTd3Settings, env: BatchedEnv, block: Block, device: str) -> Learner:
    backend = _backend(device)
    algorithm = FusedTeamTd3 if isinstance(backend, CompiledBackend) else TeamTd3
    return TeamLearner(algorithm, settings, env, block, backend)


def maddpg(settings: MaddpgSettings, env: BatchedEnv, block: Block, device: str) -> Learner:
    return OffPolicyLearner(Maddpg, JointMemory, settings, env.spec, block, _backend(device))


def sac(settings: SacSettings, env: BatchedEnv, block: Block, device: str) -> Learner:
    return OffPolicyLearner(Sac, JointMemory, settings, env.spec, block, _backend(device))


def pcma_sac(settings: PcmaSacSettings, env: BatchedEnv, block: Block, device: str) -> Learner:
    return OffPolicyLearner(PcmaSac, JointMemory, settings, env.spec, block, _backend(device))


def ppo(settings: PpoSettings, env: BatchedEnv, block: Block, device: str) -> Learner:
    backend = _backend(device)
    loop = FusedOnPolicyLearner if isinstance(backend, CompiledBackend) else OnPolicyLearner
    return loop(Ppo, settings, env, block, backend)


def pcma(settings: PcmaSettings, env: BatchedEnv, block: Block, device: str) -> Learner:
    return OnPolicyLearner(PLANNERS[settings.planner], settings, env, block, _backend(device))
