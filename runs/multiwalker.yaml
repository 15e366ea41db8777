# MOMAland's multiwalker. See docs/momaland.md.
env:
  name: momaland:momultiwalker_stability_v0
  aggregate: mean  # every walker gets the reward of the whole team
  objectives: [{name: forward}, {name: stability}]
  reference_point: [-120, -120]
method: maple
budget: {steps: 3e6}
output: runs/out/multiwalker
