"""The loss of PCMA's planner, in torch: equation 3 of Wang et al."""

from torch import Tensor

from maple_evo.rl_inner.kernels.planner import SMALLEST
from maple_evo.rl_inner.learners.batches import Batch, shares
from maple_evo.rl_inner.learners.shared_actor import clipped_surrogate


def dirichlet_log_density(alpha: Tensor, preferences: Tensor) -> Tensor:
    terms = (alpha - 1) * preferences.clamp(min=SMALLEST).log() - alpha.lgamma()
    return terms.sum(dim=-1) + alpha.sum(dim=-1).lgamma()


def diversity(alpha: Tensor, alive: Tensor) -> Tensor:
    """D_α = E[Σ_ij |p_i - p_j|² / 2N²] over the N living agents. -> [anchors, steps]

    With independent draws that is Σ_i |μ_i - μ̄|² / N + Σ_i tr Var(p_i) (N - 1) / N².
    """
    count = alive.sum(dim=-1, keepdim=True).clamp(min=1)
    share, total = (alive / count)[..., None], alpha.sum(dim=-1, keepdim=True)
    mean = alpha / total
    apart = (mean - (share * mean).sum(dim=-2, keepdim=True)).square()
    variance = mean * (1 - mean) / (total + 1)
    return (share * (apart + (1 - 1 / count[..., None]) * variance)).sum(dim=(-2, -1))


def planner_loss(alpha: Tensor, batch: Batch, clip: float, bonus: float) -> Tensor:
    """L_plan = L_PPO(φ, A_team) - λ1 D_α, where λ1 is `bonus`."""
    log_ratio = dirichlet_log_density(alpha, batch["proposed"]) - batch["old_plan_log"]
    gain = clipped_surrogate(log_ratio, batch["team_advantage"], clip)
    apart = diversity(alpha, batch["acted"]).mean(dim=1).sum()
    return -(gain * shares(batch["acted"])).sum() - bonus * apart
