# Our defaults without each of their parts, and with the paper's parts that they leave out.
tasks: [assurance, allelopathy, predator_prey]
methods:
  maple:
  not shared: {name: maple, learner: {shared: false, lr: 3e-3}}
  two layers: {name: maple, learner: {hidden: [64, 64], lr: 3e-3}}
  no average: {name: maple, learner: {average: 0}}
  no race: {name: maple, heats: 0, episodes: 32}
  no renewals: {name: maple, renewals: 0, mixes: 12, children: 20}
  CEM and refresh: {name: maple, variants: 4, refresh: {every: 3}}
seeds: [21, 22, 23]
budget: {steps: 1e6}
episodes: 500
set: {report_episodes: 32}
versus: maple
