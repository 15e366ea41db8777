"""VMAS's spread of two agents, stepped alone."""

import torch
import vmas
import work


def stepping() -> work.Round:
    env = vmas.make_env("simple_spread", work.WORLDS, continuous_actions=False, n_agents=2)
    moves = torch.randint(5, (work.HORIZON, 2, work.WORLDS, 1))

    @torch.no_grad()
    def episodes() -> float:
        env.reset()
        for joint in moves:
            env.step(list(joint))
        return work.WORLDS * work.HORIZON

    return episodes
