"""A VMAS scenario of a user's own, whose steps cost little."""

import torch
from vmas.simulator.core import Agent, World
from vmas.simulator.scenario import BaseScenario


class Race(BaseScenario):
    """Two agents earn their own speed to the right, until one passes x = 0.3.

    With `noise`, steps draw from the generator that all worlds share. With `crash`, the race goes
    wrong, by a `nan` or by an `error`, once the first agent moves left below y = 0.
    `shared_start` draws one start for all worlds.
    """

    def make_world(self, batch_dim, device, noise=0.0, crash=None, shared_start=False):
        self.noise, self.crash, self.shared_start = noise, crash, shared_start
        self.time = 0  # which no reset clears
        world = World(batch_dim, device)
        for name in ("hare", "tortoise"):
            world.add_agent(Agent(name, collide=False))
        return world

    def reset_world_at(self, env_index=None):
        for agent in self.world.agents:
            agent.set_pos(torch.rand(2) * 0.4 - 0.2, None if self.shared_start else env_index)

    def post_step(self):
        self.time += 1

    def observation(self, agent):
        return {"place": agent.state.pos, "speed": agent.state.vel}

    def reward(self, agent):
        speed, hare = agent.state.vel[:, 0], self.world.agents[0].state
        crashed = (hare.vel[:, 0] < -0.01) & (hare.pos[:, 1] < 0)
        if self.crash == "error" and crashed.any():
            raise RuntimeError("the hare left the track")
        if self.crash == "nan":
            speed = speed.masked_fill(crashed, torch.nan)
        return speed + self.noise * torch.randn(len(speed))

    def done(self):
        return self.lead() > 0.3

    def lead(self):
        return torch.maximum(*(agent.state.pos[:, 0] for agent in self.world.agents))

    def info(self, agent):
        lead = self.lead()
        race = {"lead": lead, "time": torch.full_like(lead, self.time), "won": self.done()}
        return {"race": race, "place": agent.state.pos}
