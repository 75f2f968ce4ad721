"""One question over many items."""
