"""What surrounds the training loop: its folder, logs and processes, and sweeps of many runs."""
