"""Two-dimensional electrophoresis gels: their spots, their alignment, and a table of proteins."""
