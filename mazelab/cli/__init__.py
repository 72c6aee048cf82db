"""The commands. Each is a function that fills in a parser and returns what runs it."""
