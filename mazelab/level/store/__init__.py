"""Compiled levels on disk, and their supply to envs."""
