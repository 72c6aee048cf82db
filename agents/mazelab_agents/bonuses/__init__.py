"""Exploration bonuses. Each is a `Bonus`; docs/library.md shows how to write one."""
