"""Tests for leakage: columns that were written after the choice, and so give it away.

They look at cells, never at names. A cause of the choice, such as a hot-lot flag, falls on a row
whatever the other rows hold, so some queues have none and some have several. A record of the
choice falls on the chosen row, once in every queue.
"""
