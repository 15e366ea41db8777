# MAPLE on Allelopathy. See docs/allelopathy.md.
env: {name: allelopathy, args: {variant: unbiased}}
method: maple
budget: {steps: 2e7}
output: runs/out/allelopathy
