# The tuning behind pcma-table2.yaml: three step sizes for each method, on one seed that no table uses.
tasks: [intersection]
methods:
  pcma-sac: {rounds: 16, sweep: {lr: [3e-4, 1e-3, 3e-3]}}
  sac: {rounds: 16, sweep: {lr: [3e-4, 1e-3, 3e-3]}}
  mappo: {rounds: 8, task_weight: 0.1, guide_weight: 1, sweep: {lr: [3e-4, 1e-3, 3e-3]}}
seeds: [100]
budget: {steps: 1.6e4}
episodes: 16
set: {method.survivors: 2, report_episodes: 2}
