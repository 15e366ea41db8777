# The baseline maddpg on Catch. See docs/off-policy.md.
env: catch
method: maddpg
budget: {steps: 1e6}
output: runs/out/catch-maddpg
