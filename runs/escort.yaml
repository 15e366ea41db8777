# PCMA on Escort. See docs/escort.md.
env: escort
method: pcma
budget: {steps: 1.5e7}
output: runs/out/escort
