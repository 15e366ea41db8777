# MOMAland's pistonball, seen in pixels. See docs/perception.md.
env:
  name: momaland:mopistonball_v0
  aggregate: once  # every piston gets the team's reward
  objectives: [{name: distance}, {name: time}]  # time varies only once the ball reaches the wall
  reference_point: [-125, -15]
method: maple
budget: {minutes: 30}
output: runs/out/pistonball
