"""Building programs, keeping them, and calling them. Only a build imports DaCe."""
