"""ρ-functions, robust scale, the reweighted solver and labelling on graphs."""
