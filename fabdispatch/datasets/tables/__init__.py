"""The one reader of users' tables, and the parsers of their cells."""
