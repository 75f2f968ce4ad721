"""All that knows pi. The rest of the package goes by `interface.Agent`."""
