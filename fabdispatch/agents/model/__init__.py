"""A learned policy: its network, its inputs, and the compiled code that runs it."""
