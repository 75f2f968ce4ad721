"""Tools: what they are, which calls need a yes, running them, and what they read and change."""
