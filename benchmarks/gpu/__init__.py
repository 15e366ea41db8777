"""A GPU against the CPU, and what can be counted without one."""
