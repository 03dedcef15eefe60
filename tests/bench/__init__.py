"""./dev bench measures jobq beside its peers. docs/reference/performance.md has the method."""
