"""Match unlabelled point sets."""
