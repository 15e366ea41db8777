"""Configs: reading, validating, comparing and writing them."""
