"""SDFGs reduced to what does not depend on names or order, for `cli.compare`."""
