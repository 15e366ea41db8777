"""How much sooner more ranks reach a front: in real runs, and in a model of a cluster."""
