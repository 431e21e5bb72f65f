"""A lead, an executor and a reviewer produce one deliverable."""
