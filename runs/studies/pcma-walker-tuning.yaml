# The tuning behind pcma-walker.yaml: three step sizes for each method, on one seed that no table uses.
tasks: [walker]
methods:
  pcma: {sweep: {lr: [3e-4, 1e-3, 3e-3]}}
  mappo: {sweep: {lr: [3e-4, 1e-3, 3e-3]}}
  ippo: {sweep: {lr: [3e-4, 1e-3, 3e-3]}}
  maddpg: {guide_weight: 40, gamma: 0.98, exploration: 2048, sweep: {lr: [3e-4, 1e-3, 3e-3]}}
seeds: [100]
budget: {steps: 2.4e4}
episodes: 16
set: {method.survivors: 2, method.rounds: 12, report_episodes: 2}
