"""Generators: each turns a seed into a plan."""
