# MOMAland's item gathering, whose exact front has 4 points and hypervolume 12.
# See docs/momaland.md.
env:
  name: momaland:moitem_gathering_v0
  args: {num_timesteps: 7}
  objectives: [{name: item_3}, {name: item_4}, {name: item_5}]
  reference_point: [0, 0, 0]
method: maple
budget: {minutes: 5}
output: runs/out/item_gathering
