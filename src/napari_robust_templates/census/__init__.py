"""Count and place objects with no starts, by reversible-jump MCMC."""
