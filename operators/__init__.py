"""Evolution as pure NumPy functions. Every objective is maximised."""
