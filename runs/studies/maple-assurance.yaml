# MAPLE's Table 1. The step sizes are the winners of maple-tuning.yaml.
tasks: [assurance]
methods:
  maple:
  momappo:
  mo-aim:
  mrl:
  td3-nsga2:
seeds: 10
budget: {steps: 1e7}
set: {report_episodes: 64}
