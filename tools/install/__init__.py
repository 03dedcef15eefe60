"""Makes an installation that needs only glibc; see docs/reference/installation.md."""
