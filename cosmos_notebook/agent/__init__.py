"""Finding, installing and launching the agent, with our bridge inside it."""
