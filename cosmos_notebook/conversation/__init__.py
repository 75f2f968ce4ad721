"""Turns with approval, tools and typed answers; rewind, record and replay; the pool."""
