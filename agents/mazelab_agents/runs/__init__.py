"""What surrounds the training loop: its folder, logs and processes, and which runs a sweep has."""
