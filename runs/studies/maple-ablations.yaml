# MAPLE's ablations, at the step size and budget of maple-assurance.yaml. The default has 7 anchors.
tasks: [assurance]
methods:
  maple:
  with: {name: maple, sweep: {anchors: [2, 3, 5, 9, 17]}}
  no CEM: {name: maple, variants: 0}
  no archive reuse: {name: maple, archive: false}
  no refresh: {name: maple, refresh: {every: 0}}
seeds: 5
budget: {steps: 1e7}
set: {method.preset: paper, report_episodes: 64, method.learner.lr: 3e-3}
versus: maple
