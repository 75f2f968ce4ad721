"""A typed client for the agent's protocol. It needs no notebook."""
