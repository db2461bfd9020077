"""The experiment of *Learning to Select*, repeated on our fab, and the baselines that it needs."""
