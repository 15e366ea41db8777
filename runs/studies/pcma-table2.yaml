# PCMA's Table 2, on SUMO. Not yet tuned or run: see docs/papers.md.
tasks:
  cooperative: {env: intersection}
  competitive:
    env: {name: intersection, args: {profile: competitive}}
    tuned: {pcma-sac: {task_weight: 0}, sac: {task_weight: 0}, mappo: {task_weight: 0}}
methods:
  pcma-sac:
  sac:
  mappo: {task_weight: 0.1, guide_weight: 1}
seeds: 3
budget: {steps: 1.5e5}
set: {method.survivors: 2, method.rounds: 8, report_episodes: 8}
