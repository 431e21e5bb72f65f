"""A review as comments on its pull request. Those comments also carry its findings from one push to the next."""
