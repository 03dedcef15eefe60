"""The linters behind `./dev lint` and `./dev format`."""
