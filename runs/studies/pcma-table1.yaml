# PCMA's Table 1, but for the walker. A threshold is the paper's rate for PCMA. Step sizes are the
# winners of pcma-tuning.yaml, and maddpg is given the reward and discount that the others have.
tasks:
  spread:
    threshold: 0.99
    budget: {steps: 3e6}
    tuned:
      pcma: {lr: 6e-3}
      mappo: {lr: 6e-3}
      ippo: {lr: 6e-3}
      maddpg: {lr: 3e-3, guide_weight: 0.1, gamma: 0.85}
  predator_prey:
    threshold: 0.96
    budget: {steps: 2e6}
    tuned:
      pcma: {lr: 6e-3}
      mappo: {lr: 6e-3}
      ippo: {lr: 6e-3}
      maddpg: {lr: 3e-3, guide_weight: 5}
  catch:
    threshold: 0.94
    budget: {steps: 1e6}
    tuned:
      pcma: {lr: 1.5e-3}
      mappo: {lr: 1.5e-3}
      ippo: {lr: 6e-3}
      maddpg: {lr: 1e-3, guide_weight: 0.1}
  escort: # Its episodes are long, so fewer go to selection.
    budget: {steps: 2e6}
    tuned:
      pcma: {lr: 1.5e-3, episodes: 8}
      mappo: {lr: 1.5e-3, episodes: 8}
      ippo: {lr: 6e-3, episodes: 8}
      maddpg: {lr: 1e-3, episodes: 8, guide_weight: 0.1, gamma: 0.98}
  combat:3m:
    threshold: 0.97
    budget: {steps: 3e6}
    tuned:
      pcma: {lr: 1.5e-3}
      mappo: {lr: 6e-3}
      ippo: {lr: 3e-3}
      maddpg: {lr: 3e-3, episodes: 32, gamma: 0.98}
  combat:2s3z:
    threshold: 0.97
    budget: {steps: 3e6}
    tuned: &battle
      pcma: {lr: 1.5e-3}
      mappo: {lr: 6e-3}
      ippo: {lr: 3e-3}
      maddpg: {lr: 3e-3, episodes: 32}
  combat:8m:
    threshold: 0.87
    budget: {steps: 1.5e6}
    tuned: *battle
methods:
  pcma:
  mappo:
  ippo:
  maddpg: {exploration: 2048, updates: 50}
seeds: 3
set: {method.survivors: 2, report_episodes: 256}
versus: pcma
