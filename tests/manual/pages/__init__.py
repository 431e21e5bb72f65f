"""Each page's set-up: for `docs/pull-requests.md`, `set_up(reader)` in `pull_requests.py`.

A page with a `console` block needs one. Its samples run in order, and its `sh` blocks are only parsed.
To see all that a page's commands print: `pytest tests/test_doc_commands.py -k "samples and PAGE" -s`.
"""
