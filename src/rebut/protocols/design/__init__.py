"""The design debate, for shaping a design when the options are open."""
