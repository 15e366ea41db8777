# MAPLE at the intersection, on SUMO. Episodes are long, so it learns more from each generation's.
# See docs/intersection.md.
env: intersection
method: {name: maple, anchors: 3, exploration: 12, learner: {name: td3, updates: 1500}}
budget: {minutes: 5}
report_episodes: 8
output: runs/out/intersection-maple
