"""A loopback GitHub and a loopback GitLab, each over a real git repository. Start with `common.py`."""

from forges.github import GitHub
from forges.gitlab import GitLab

__all__ = ["GitHub", "GitLab"]
