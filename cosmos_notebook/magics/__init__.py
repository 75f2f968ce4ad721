"""The magics and the `auggie` object, which join the other layers."""
