# PCMA on Cooperative Spread. See docs/spread.md.
env: spread
method: pcma
budget: {steps: 9e6}
output: runs/out/spread
