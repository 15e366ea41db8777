# Off-policy PCMA at the intersection, on SUMO. See docs/intersection.md.
env: intersection
method: {name: pcma-sac, survivors: 2, rounds: 8}
budget: {minutes: 5}
report_episodes: 8
output: runs/out/intersection
