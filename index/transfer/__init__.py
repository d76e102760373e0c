"""Moving an index to another checkout: through a file, or from one git worktree to another."""
