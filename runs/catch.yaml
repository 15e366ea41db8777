# PCMA on Catch. See docs/catch.md.
env: catch
method: pcma
budget: {steps: 1e6}
output: runs/out/catch
