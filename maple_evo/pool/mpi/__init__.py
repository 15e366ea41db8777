"""Ranks under MPI. Importing any of these modules starts MPI."""
