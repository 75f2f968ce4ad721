"""What the product needs of an agent, and the one place that chooses one."""
