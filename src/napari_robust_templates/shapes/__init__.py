"""Templates, their meshes and their priors."""
