# PCMA on 3m, in StarCraft II. This has never been run against the real game.
# See docs/starcraft.md.
env: starcraft:3m
method: pcma
budget: {steps: 2e6}
report_episodes: 32
output: runs/out/starcraft-3m
# warm_start: runs/out/combat-3m
