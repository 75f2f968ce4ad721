"""A turn of the side panel stands where a cell would, under an id that no cell can have."""

PANEL = "panel "  # The start of each such id.


def is_in_panel(cell: str | None) -> bool:
    return bool(cell and cell.startswith(PANEL))
