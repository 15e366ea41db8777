# PCMA on Cooperative Spread. See docs/spread.md.
env: spread
method: pcma
budget: {steps: 6e6}
output: runs/out/spread
