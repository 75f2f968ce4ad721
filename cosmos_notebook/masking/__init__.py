"""Finds secrets, hides them from whatever leaves the kernel, and puts them back into edits."""
