# MAPLE's Table 1 on Allelopathy, in both variants. Not yet tuned or run: see docs/papers.md.
tasks: [allelopathy]
methods: [maple, momappo, mo-aim, mrl, td3-nsga2]
sweep: {env.args.variant: [unbiased, biased]}
seeds: 5
budget: {steps: 1e7}
set: {report_episodes: 64}
