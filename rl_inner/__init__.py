"""The inner loop: policy networks, compiled kernels, rollouts and gradient learners."""
