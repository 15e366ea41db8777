# PCMA on Safe Predator-Prey. See docs/predator_prey.md.
env: predator_prey
method: pcma
budget: {steps: 2e6}
output: runs/out/predator_prey
