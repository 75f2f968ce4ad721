"""A Turn as HTML and as text, the live view and dialogs."""
