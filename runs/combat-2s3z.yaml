# PCMA on 2s3z, in our own simulator. See docs/combat.md.
env: combat:2s3z
method: {name: pcma, survivors: 2}
budget: {steps: 7e6}
output: runs/out/combat-2s3z
