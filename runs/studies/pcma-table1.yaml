# PCMA's Table 1. A threshold is the paper's rate for PCMA. Not yet tuned or run: see docs/papers.md.
tasks:
  spread: {threshold: 0.99, budget: {steps: 3e6}}
  predator_prey: {threshold: 0.96, budget: {steps: 2e6}}
  catch: {threshold: 0.94, budget: {steps: 1e6}}
  escort: {budget: {steps: 3e6}}
  combat:3m: {threshold: 0.97, budget: {steps: 3e6}}
  combat:2s3z: {threshold: 0.97, budget: {steps: 4e6}}
  combat:8m: {threshold: 0.87, budget: {steps: 1.5e6}}
  walker: {budget: {steps: 3e5}}
methods:
  pcma:
  mappo:
  ippo:
  maddpg: {exploration: 2048, updates: 50}
seeds: 3
set: {method.survivors: 2}
versus: pcma
