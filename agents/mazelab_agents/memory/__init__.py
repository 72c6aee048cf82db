"""Memories, from features and a carry to features. docs/library.md shows how to write one."""
