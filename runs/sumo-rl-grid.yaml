# sumo-rl's four signals on a grid: queues, against changes of phase. See docs/libraries.md.
env:
  name: sumo-rl:2x2grid/2x2.net.xml
  args: {route_file: 2x2grid/2x2.rou.xml, num_seconds: 500}
  aggregate: sum
  objectives:
    - {name: queued, from: info.stopped, direction: min, total: sum}
    - {name: switches, from: info.switched, direction: min, total: sum}
  reference_point: [5000, 201]
method: maple
budget: {steps: 200_000}
output: runs/out/sumo-rl-grid
