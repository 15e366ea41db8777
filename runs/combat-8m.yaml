# PCMA on 8m, in our own simulator. See docs/combat.md.
env: combat:8m
method: {name: pcma, survivors: 2}
budget: {steps: 2e6}
output: runs/out/combat-8m
