"""All that knows pi, and auggie-v2, which is built on it."""
