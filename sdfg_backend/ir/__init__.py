"""GTIR: its nodes, types and builtins, and its text and JSON forms."""
