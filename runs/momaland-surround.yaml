# MOMAland's surround. See docs/momaland.md.
env:
  name: momaland:surround_v0
  objectives: [{name: close_to_target}, {name: far_from_others}]
  reference_point: [-50, -50]
method: maple
budget: {steps: 3e6}
output: runs/out/momaland-surround
