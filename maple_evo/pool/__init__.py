"""Where work runs: in this process, or on MPI ranks."""
