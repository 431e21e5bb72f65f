"""Pull requests on GitHub, and merge requests on GitLab. A *forge* is either service."""
