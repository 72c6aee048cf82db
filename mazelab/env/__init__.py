"""The Gymnasium envs: single, vector, and vector across worker processes."""
