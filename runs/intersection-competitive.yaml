# The competitive profile on SUMO, where each car learns from its own rewards alone.
# See docs/intersection.md.
env: {name: intersection, args: {profile: competitive}}
method: {name: pcma-sac, survivors: 2, rounds: 8, task_weight: 0}
budget: {minutes: 5}
report_episodes: 8
output: runs/out/intersection-competitive
