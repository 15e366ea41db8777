# MAPLE at the intersection, on SUMO. Episodes are long, so it learns more from each generation's.
# See docs/intersection.md.
env: intersection
method: {name: maple, preset: paper, anchors: 3, exploration: 12, learner: {updates: 1500}}
budget: {minutes: 5}
report_episodes: 8
output: runs/out/intersection-maple
