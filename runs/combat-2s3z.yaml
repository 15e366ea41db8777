# PCMA on 2s3z, in our own simulator. See docs/combat.md.
env: combat:2s3z
method: pcma
budget: {steps: 3e6}
output: runs/out/combat-2s3z
