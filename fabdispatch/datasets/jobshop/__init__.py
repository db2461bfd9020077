"""Job-shop instances and schedules: types, generators, readers and writers."""
