# PCMA's Table 2, on SUMO, at a small budget. The step sizes won pcma-table2-tuning.yaml.
tasks:
  cooperative: {env: intersection}
  competitive:
    env: {name: intersection, args: {profile: competitive}}
    tuned: {pcma-sac: {task_weight: 0}, sac: {task_weight: 0}, mappo: {task_weight: 0}}
methods:
  pcma-sac: {lr: 1e-3, rounds: 16}
  sac: {lr: 3e-3, rounds: 16}
  mappo: {lr: 3e-4, rounds: 8, task_weight: 0.1, guide_weight: 1}
seeds: 3
budget: {steps: 5e4}
set: {method.survivors: 2, report_episodes: 2}
versus: pcma-sac
