# PCMA on Escort. See docs/escort.md.
env: escort
method: pcma
budget: {steps: 5e6}
output: runs/out/escort
