"""A memory of places that learns from frames, actions and rewards alone."""
