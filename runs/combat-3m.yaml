# PCMA on 3m, in our own simulator. See docs/combat.md.
env: combat:3m
method: pcma
budget: {steps: 3e6}
output: runs/out/combat-3m
