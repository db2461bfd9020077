"""The table a planner keeps: a row for each operation, with its job, machine and time."""
