"""Memory Maze's picture: a tilted camera, real spheres and smooth edges, traced on the CPU.

`pixels` traces each pixel, for any camera. `fan` is the quick way to the usual camera's colours.
"""
