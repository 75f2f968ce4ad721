"""Cells: the open notebook, the saved file, the kernel's log of them, and the cell tools."""
