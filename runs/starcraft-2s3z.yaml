# PCMA on 2s3z, in StarCraft II. This has never been run against the real game.
# See docs/starcraft.md.
env: starcraft:2s3z
method: pcma
budget: {steps: 2e6}
report_episodes: 32
output: runs/out/starcraft-2s3z
# warm_start: runs/out/combat-2s3z
