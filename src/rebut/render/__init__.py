"""Templates, and text made safe for them."""
