"""What learners and a GPU's rollout share in torch: devices, networks and graphs."""
