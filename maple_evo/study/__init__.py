"""Studies: methods x tasks x seeds, run and compared under one protocol."""
