# Eight of MuJoCo's swimmers in one Gymnasium vector environment. See docs/libraries.md.
env:
  name: gymnasium:make_vec
  args: {id: Swimmer-v5, num_envs: 8, max_episode_steps: 250}
  objectives:
    - {name: speed, from: info.reward_forward}
    - {name: control, from: info.reward_ctrl}
  reference_point: [-10, -0.06]
method: {name: maple, exploration: 8}  # a lesson's episodes fill the 8 worlds
budget: {steps: 300_000}
output: runs/out/vector-swimmer
