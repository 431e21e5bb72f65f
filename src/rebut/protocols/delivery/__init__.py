"""`rebut send`: envelopes from a file."""
