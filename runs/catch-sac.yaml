# The baseline sac on Catch. See docs/off-policy.md.
env: catch
method: sac
budget: {steps: 1e6}
output: runs/out/catch-sac
