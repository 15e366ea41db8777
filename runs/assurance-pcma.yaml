# MAPLE with PCMA as its learner. See docs/pcma.md.
env: assurance
method: {name: maple, learner: pcma}
budget: {generations: 70}
output: runs/out/assurance-pcma
