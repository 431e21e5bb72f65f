"""The scored debate, for choosing between options."""
