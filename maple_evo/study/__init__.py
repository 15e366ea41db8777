"""Studies: methods x tasks x seeds, run and compared under one protocol."""

PAGE = "results.html"  # in a study's folder
