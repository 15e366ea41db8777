"""Simulators that step many worlds in one call: VMAS, and Gymnasium's vector environments."""
