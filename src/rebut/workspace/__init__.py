"""The user's repository: snapshots of it, search in them, and the documents written to it."""
