"""Gradient learners in torch. Only a rank that holds a learner imports this package."""
