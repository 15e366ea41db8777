# PCMA on Escort. See docs/escort.md.
# One team alone often settles on a formation just short of the script's, so five are trained.
env: escort
method: {name: pcma, teams: 5, block: 5, rounds: 8, episodes: 8, survivors: 6}
budget: {steps: 8e6}
output: runs/out/escort
