"""The examples in the pages under docs/."""

import json
import re
from pathlib import Path

ROOT = Path(__file__).parents[2]


def page(name):
    return (ROOT / "docs" / name).read_text(encoding="utf-8")


def blocks(name, language=r"\w+"):
    """The language and text of each fenced block."""
    return re.findall(rf"^```({language})\n(.*?)^```", page(name), re.DOTALL | re.MULTILINE)


EXAMPLES = {json.loads(text)["name"]: text for _, text in blocks("program-format.md", "json")}


def write_examples(folder):
    for name, text in EXAMPLES.items():
        (folder / f"{name}.json").write_text(text)
