"""Runs on many machines. Temporal queues and retries them; the shared journal holds everything."""
