# MAPLE with PCMA as its learner. See docs/pcma.md.
env: assurance
method: {name: maple, preset: paper, learner: pcma}
budget: {generations: 70}
output: runs/out/assurance-pcma
