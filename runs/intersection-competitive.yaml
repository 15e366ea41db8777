# The competitive profile on SUMO, where each car learns from its own rewards alone.
# See docs/intersection.md.
env: {name: intersection, args: {profile: competitive}}
method: {name: pcma-sac, task_weight: 0}
budget: {minutes: 10}
report_episodes: 32
output: runs/out/intersection-competitive
