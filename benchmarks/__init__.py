"""Each module measures one subject, beside its peer or its floor, and yields rows of one table."""
