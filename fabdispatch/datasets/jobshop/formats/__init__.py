"""The layouts in which job shops are stored."""
