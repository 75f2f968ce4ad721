"""A Turn as HTML and as text, the live view, dialogs and the comm pump."""
