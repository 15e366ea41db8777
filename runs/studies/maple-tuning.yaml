# The tuning behind MAPLE's Table 1: three step sizes for each method, on one seed that no table uses.
tasks:
  assurance: {budget: {steps: 5e6}}
  allelopathy: {budget: {steps: 2.5e6}}
methods:
  maple: {preset: paper, sweep: {learner.lr: [3e-4, 1e-3, 3e-3]}}
  td3-nsga2: {sweep: {lr: [3e-4, 1e-3, 3e-3]}}
  momappo: {sweep: {lr: [1e-3, 3e-3, 1e-2]}}
  mo-aim: {sweep: {lr: [1e-3, 3e-3, 1e-2]}}
  mrl: {sweep: {lr: [1e-3, 3e-3, 1e-2]}}
seeds: [100]
set: {report_episodes: 64}
