"""Encoders, from observations to features. docs/library.md shows how to write one."""
