"""The wire: framing and typed records. Nothing here does I/O."""
