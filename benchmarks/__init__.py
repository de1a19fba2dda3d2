"""How fast the simulator is, and in how much memory. docs/performance.md has the results."""
