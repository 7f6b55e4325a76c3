"""Every object in a field, fitted together and followed through time."""
