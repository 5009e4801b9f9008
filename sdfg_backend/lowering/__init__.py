"""GTIR to SDFG. Nothing here knows the target."""
