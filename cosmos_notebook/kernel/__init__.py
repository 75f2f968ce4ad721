"""What the agent may see and do in the kernel."""
