"""A team as files that run without maple-evo."""
