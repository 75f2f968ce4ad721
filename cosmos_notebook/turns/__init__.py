"""A turn, and what its calls do, in words that hold for any agent."""
