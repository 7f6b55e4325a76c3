"""The dock widgets. Each collects inputs, runs one public job off the UI thread, and shows its result."""
