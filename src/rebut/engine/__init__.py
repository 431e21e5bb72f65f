"""The context that protocols run in: steps, turns, waiting, budgets and recovery."""
