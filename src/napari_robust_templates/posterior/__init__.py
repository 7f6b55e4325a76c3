"""The chain driver, its diagnostics, and summaries of draws."""
