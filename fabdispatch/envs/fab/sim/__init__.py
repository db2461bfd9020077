"""The fab's simulation engine. It knows nothing of Gymnasium."""
