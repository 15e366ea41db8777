# PCMA on 2s3z, in our own simulator. See docs/combat.md.
env: combat:2s3z
method: {name: pcma, survivors: 2}
budget: {steps: 2.2e7}
output: runs/out/combat-2s3z
