"""Speed measurements, shared by `mazelab bench` and the scripts."""
