"""One module for each family of rules. `table.py` holds their settings."""
