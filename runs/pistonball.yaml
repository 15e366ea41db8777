# MOMAland's pistonball, seen in pixels. See docs/perception.md.
env:
  name: momaland:mopistonball_v0
  reference_point: [-2500, -300]
method: maple
budget: {minutes: 30}
output: runs/out/pistonball
