"""`python -m sdfg_backend`."""

from sdfg_backend.cli import main

if __name__ == "__main__":
    main(prog_name="python -m sdfg_backend")
