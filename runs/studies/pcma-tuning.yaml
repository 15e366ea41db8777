# The tuning behind PCMA's Table 1: three step sizes for each method, on one task of each family and
# one seed that no table uses. maddpg is given the reward and discount that the others have by default.
tasks:
  spread: {budget: {steps: 8e5}, tuned: {maddpg: {guide_weight: 0.1, gamma: 0.85}}}
  catch: {budget: {steps: 4e5}, tuned: {maddpg: {guide_weight: 0.1}}}
  combat:3m: {budget: {steps: 8e5}, tuned: {maddpg: {gamma: 0.98}}}
methods:
  pcma: {sweep: {lr: [1.5e-3, 3e-3, 6e-3]}}
  mappo: {sweep: {lr: [1.5e-3, 3e-3, 6e-3]}}
  ippo: {sweep: {lr: [1.5e-3, 3e-3, 6e-3]}}
  maddpg: {exploration: 2048, updates: 50, sweep: {lr: [3e-4, 1e-3, 3e-3]}}
seeds: [100]
set: {method.survivors: 2, report_episodes: 128}
