"""Makes cases from the bugs in a repository's own history, with no model. `search.py` is the whole of it."""
