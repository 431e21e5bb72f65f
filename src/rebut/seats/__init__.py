"""One model turn, from any provider."""
