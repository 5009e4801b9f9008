"""Times sdfg_backend beside GT4Py's own backends; `scripts/benchmark --help` has the options."""
