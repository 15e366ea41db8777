# MaMuJoCo's cheetah, with an agent for each leg. See docs/libraries.md.
env:
  name: gymnasium_robotics:mamujoco_v1.parallel_env
  args: {scenario: HalfCheetah, agent_conf: 2x3}
  aggregate: once  # both agents are told the whole body's values
  objectives:
    - {name: speed, from: info.reward_forward}
    - {name: control, from: info.reward_ctrl}
  reference_point: [-100, -600]
method: maple
budget: {steps: 1e6}
output: runs/out/mamujoco-cheetah
