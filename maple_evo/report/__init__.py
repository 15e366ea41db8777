"""One HTML page about a run, with its data, style and scripts inside."""
