"""What a turn changed, and how that is taken back."""
