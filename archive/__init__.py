"""The records of a run, and their storage in HDF5."""
