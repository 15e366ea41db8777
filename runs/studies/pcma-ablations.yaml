# PCMA's Figure 6. λ1 is diversity_weight and λ2 guide_weight; both are 0.1 by default here.
tasks:
  spread: {threshold: 0.9}
methods:
  pcma:
  λ1: {name: pcma, sweep: {diversity_weight: [0, 0.2, 0.5]}}
  λ2: {name: pcma, sweep: {guide_weight: [0.2, 0.5]}}
  RAND: {name: pcma, planner: random}
  SAME: {name: pcma, planner: same}
seeds: 5
budget: {steps: 1.5e6}
versus: pcma
