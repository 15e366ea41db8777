# PCMA on three walkers that carry a package. See docs/walker.md.
env: walker
method: pcma
budget: {minutes: 30}
output: runs/out/walker
