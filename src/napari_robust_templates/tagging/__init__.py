"""Tagged cardiac MRI: from a cine to tracks and strain."""
