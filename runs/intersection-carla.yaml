# The intersection on CARLA, with one server for each rank. It replaces each server's world.
# This has never been run against a real server. See docs/intersection.md.
env: {name: intersection, args: {simulator: carla, servers: ["127.0.0.1:2000"]}}
method: {name: pcma-sac, survivors: 2, rounds: 8}
budget: {steps: 3e5}
output: runs/out/intersection-carla
