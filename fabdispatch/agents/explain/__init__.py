"""What a model learned, and when a log departs from its rule."""
