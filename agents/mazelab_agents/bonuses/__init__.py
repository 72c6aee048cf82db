"""Exploration bonuses. Each is a `Bonus`; docs/training.md shows how to write one."""
