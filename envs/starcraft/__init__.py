"""SMAC's battles in StarCraft II itself."""
