"""The headless OpenGL renderer."""
