"""Finished turns on disk: the format, the store, signing, and whether one still holds."""
