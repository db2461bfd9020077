"""Virtual experts: programs that follow a rule and override it."""
