"""Joins the kernel and the document for one turn: what it is told, and what it has seen."""
