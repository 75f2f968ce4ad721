"""The magics, their completion and the `auggie` object."""
