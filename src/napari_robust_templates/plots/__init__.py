"""Results as matplotlib figures, and their numbers as text. Nothing here needs a display."""
