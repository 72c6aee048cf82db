"""Levels: generated or read from text, compiled to arrays, and cached on disk."""
