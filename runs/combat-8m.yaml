# PCMA on 8m, in our own simulator. See docs/combat.md.
env: combat:8m
method: pcma
budget: {steps: 3e6}
output: runs/out/combat-8m
