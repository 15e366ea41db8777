# PCMA on 8m, in StarCraft II. This has never been run against the real game.
# See docs/starcraft.md.
env: starcraft:8m
method: pcma
budget: {steps: 2e6}
report_episodes: 32
output: runs/out/starcraft-8m
# warm_start: runs/out/combat-8m
