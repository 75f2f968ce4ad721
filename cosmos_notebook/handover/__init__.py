"""Turns a notebook into one that runs with no agent, from its recordings."""
