# Cooperative level-based foraging: the share of the food, against moves. See docs/libraries.md.
env:
  name: gymnasium:lbforaging:Foraging-8x8-2p-2f-coop-v3
  objectives:
    - {name: food, from: reward, aggregate: sum}
    - {name: moves, from: info.effort, direction: min, aggregate: sum, total: sum}
  reference_point: [0, 101]
method: maple
budget: {steps: 2e6}
output: runs/out/foraging
