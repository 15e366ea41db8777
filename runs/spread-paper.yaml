# PCMA with the settings of its paper's Tables 4 and 5. See docs/pcma.md.
env: spread
method:
  name: pcma
  lr: 3e-4
  gamma: 0.99
  gae: 0.95
  steps: 1024  # 4 workers x 256
  epochs: 4
  critic_hidden: [128, 128]
  diversity_weight: 0.1
  guide_weight: 0.2
budget: {steps: 1e7}
output: runs/out/spread-paper
