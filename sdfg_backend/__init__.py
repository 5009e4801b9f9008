"""A GT4Py backend that lowers GTIR to DaCe SDFGs."""

__version__ = "0.1.0"
