"""What test_doc_commands.py needs to follow a page of the manual. To add a page, see `pages/__init__.py`."""
