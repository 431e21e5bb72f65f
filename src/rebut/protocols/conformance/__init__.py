"""Whether the code does what a design or a decision says."""
