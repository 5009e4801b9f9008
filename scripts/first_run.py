"""Takes the golden Laplacian from its JSON file to a result that can be checked by hand."""

import sys
from pathlib import Path

import numpy as np

import sdfg_backend

PROGRAM = "golden/laplacian/program.json"


def main() -> None:
    program = sdfg_backend.load(Path(__file__).parents[1] / PROGRAM)
    sdfg = sdfg_backend.lower(program, target="cpu")
    print(f"Lowered {PROGRAM} to the SDFG '{sdfg.name}'.", flush=True)
    laplacian = sdfg_backend.compile(program)
    print("Built it for this CPU.")

    i, j, _ = np.mgrid[-1:5, -1:7, 0:1].astype(float)
    out = np.zeros((4, 6, 1))
    laplacian(sdfg_backend.Field(i**3 + 5 * j**2, start=(-1, -1, 0)), out)
    print("The Laplacian of i^3 + 5 j^2 is 6 i + 10. For i = 0 to 3, it computed:")
    print(out[:, :, 0])
    if not np.array_equal(out, (6 * i + 10)[1:-1, 1:-1]):
        sys.exit("That is wrong.")
    print("That is correct.")


if __name__ == "__main__":
    try:
        main()
    except sdfg_backend.BuildError as error:
        sys.exit(str(error))
