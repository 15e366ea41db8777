# VMAS's navigation: reaching the goals, against the force that it takes. See docs/libraries.md.
env:
  name: vmas:navigation
  args: {n_agents: 3, max_steps: 100}
  objectives:
    - {name: progress, from: reward, aggregate: mean}
    - {name: effort, from: info.effort, direction: min, total: sum}
  reference_point: [-1, 600]
method: maple
budget: {steps: 1e6}
output: runs/out/vmas-navigation
