"""Methods: short, straight-line functions on rank 0 that call `train` and `evaluate`."""
