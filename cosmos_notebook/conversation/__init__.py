"""A conversation: its history, a live turn and a replayed turn."""
