"""What code shows, as a notebook stores it and as a model reads it."""
