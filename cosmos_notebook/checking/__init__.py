"""Runs a notebook in a new kernel, and says how that went."""
