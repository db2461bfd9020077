"""Models and logs in other libraries' formats."""
