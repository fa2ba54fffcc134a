"""The benchmark suite: `jobs` says what is measured, and `runner` how."""
