# Cooperative level-based foraging: the share of the food, against moves. See docs/libraries.md.
env:
  name: gymnasium:lbforaging:Foraging-5x5-2p-1f-coop-v3
  objectives:
    - {name: food, from: reward, aggregate: sum}
    - {name: moves, from: info.effort, direction: min, aggregate: sum, total: sum}
  reference_point: [0, 101]
method: maple
budget: {steps: 1.5e6}
output: runs/out/foraging
