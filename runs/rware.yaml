# RWARE's tiny warehouse: shelves delivered, against moves. See docs/libraries.md.
env:
  name: gymnasium:rware:rware-tiny-2ag-v2
  objectives:
    - {name: delivered, from: reward, aggregate: sum}
    - {name: moves, from: info.effort, direction: min, aggregate: sum, total: sum}
  reference_point: [-1, 1001]
method: maple
budget: {steps: 1e7}
output: runs/out/rware
