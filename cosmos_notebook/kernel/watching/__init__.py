"""Sees what code does to the user's objects, by identity, and keeps the way back."""
