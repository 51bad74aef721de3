"""From a mapper's pairs to a reducer's groups: partition, combine, sort, spill and merge."""
