"""Learning to imitate the choices in a log."""
