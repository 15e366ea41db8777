# PCMA on 3m, in our own simulator. See docs/combat.md.
env: combat:3m
method: {name: pcma, survivors: 2}
budget: {steps: 7e6}
output: runs/out/combat-3m
