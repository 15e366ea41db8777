# The walker of PCMA's Table 1, at a small budget. The step size won pcma-walker-tuning.yaml for all.
tasks: [walker]
methods:
  pcma:
  mappo:
  ippo:
  maddpg: {guide_weight: 40, gamma: 0.98, exploration: 2048}
seeds: 3
budget: {steps: 8e4}
set: {method.lr: 3e-3, method.survivors: 2, method.rounds: 4, report_episodes: 2}
versus: pcma
