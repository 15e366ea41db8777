# Our defaults against the paper's MAPLE at its tuned step size, at equal steps. No tuning used these seeds.
tasks:
  assurance: {budget: {steps: 3e6}}
  allelopathy: {budget: {steps: 2e6}}
  catch: {budget: {steps: 5e5}}
  predator_prey: {budget: {steps: 2e6}}
methods:
  maple:
  paper: {name: maple, preset: paper, learner: {lr: 3e-3}}
seeds: [11, 12, 13, 14, 15]
set: {report_episodes: 64}
