# As fronts.yaml, at equal time on one core.
tasks: [assurance, allelopathy, catch, predator_prey]
methods:
  maple:
  paper: {name: maple, preset: paper, learner: {lr: 3e-3}}
seeds: [11, 12, 13]
budget: {minutes: 0.4}
set: {report_episodes: 64}
