# MAPLE's Table 1 on Allelopathy. The step sizes are the winners of maple-tuning.yaml.
tasks: [allelopathy]
methods:
  maple: {preset: paper, learner: {lr: 3e-3}}
  momappo: {lr: 1e-2}
  mo-aim: {lr: 3e-3}
  mrl: {lr: 1e-2}
  td3-nsga2: {lr: 1e-3}
seeds: 5
budget: {steps: 1e7}
set: {report_episodes: 64}
