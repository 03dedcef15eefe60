"""Adds tasks to a queue from Python. Its public names are those of `jobq`."""
