# Off-policy PCMA at the intersection, on SUMO. See docs/intersection.md.
env: intersection
method: pcma-sac
budget: {minutes: 10}
report_episodes: 32
output: runs/out/intersection
