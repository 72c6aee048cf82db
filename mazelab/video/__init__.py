"""Videos of an env."""
