"""The running extension: its settings, its conversations, and each turn's kernel and notebook."""
