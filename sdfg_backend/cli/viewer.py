"""An SDFG as one HTML page that carries DaCe's viewer and needs no network."""

import base64
import hashlib
import html
import json
import re
from importlib import resources
from typing import Any

import dace

_SCRIPT_TAG = re.compile(r'<script[^>]* src="\./([^"]+)"></script>')
_STARTS_MARKUP = re.compile(r"[<&](?=[A-Za-z/!?#]|$)")
_TYPED_SYMBOL = re.compile(r"symbol\(\$(\w+)[^()]*\)|\$(\w+)")
_WORD_JOINER = "\u2060"

# The bundle refuses to start unless its script element has an address. It looks there for an icon
# font that DaCe does not ship, so the toolbar shows the icons' names, which need a smaller size.
_ADDRESS = 'Object.defineProperty(document.currentScript, "src", {value: "data:,"});\n'
_STYLE = "body .material-symbols-outlined { font: 13px/24px sans-serif; }"
_START = """
const viewer = WebSDFV.getInstance();
const text = document.getElementById("sdfg-json").textContent;
// Deferred, because the viewer empties itself right after announcing that it is ready.
viewer.on("initialized", () => setTimeout(() => viewer.setSDFG(checkCompatLoad(parse_sdfg(text)))));
"""


def page(sdfg: dace.SDFG) -> str:
    """The text of the page, to be saved as UTF-8. The SDFG in it is for display only."""
    client = resources.files("dace") / "viewer" / "webclient"

    def read(name: str) -> str:
        return client.joinpath(name).read_text(encoding="utf-8")

    skeleton = read("index.html")
    # The numbered files are what the bundle would otherwise fetch on demand, such as highlighters.
    chunks = sorted(f"dist/{f.name}" for f in (client / "dist").iterdir() if f.name[0].isdigit())
    names = chunks + _SCRIPT_TAG.findall(skeleton)
    # These sequences would end or derail a script element. In JavaScript the escape is the same.
    *helpers, bundle = (re.sub(r"<(?=!--|/script)", r"\\x3C", read(name)) for name in names)
    scripts = ["\n;".join(helpers), f"{_ADDRESS}{bundle}\n;{{{_START}}}"]
    policy = _policy([*scripts, *re.findall(r'onclick="([^"]*)"', skeleton)])
    data = json.dumps(_for_display(json.loads(dace.serialize.dumps(sdfg.to_json()))))
    data = data.replace("<", "\\u003c")

    before, _, rest = _SCRIPT_TAG.sub("", skeleton).partition("<title>")
    body, _, after = rest.partition("</title>")[2].rpartition("</body>")
    return "".join(
        [
            before,
            f'<meta http-equiv="Content-Security-Policy" content="{policy}">\n',
            f"<title>{html.escape(sdfg.name)}</title>\n<style>{_STYLE}</style>",
            body,
            f"<!-- The viewer in this page is DaCe's:\n\n{read('LICENSE')}-->\n",
            f'<script type="application/json" id="sdfg-json">{data}</script>\n',
            *(f"<script>{script}</script>\n" for script in scripts),
            "</body>",
            after,
        ]
    )


def _for_display(value: Any, is_code: bool = False) -> Any:
    """The JSON of an SDFG with its strings made readable and harmless."""
    if isinstance(value, dict):
        return {_inert(k): _for_display(item, k == "string_data") for k, item in value.items()}
    if isinstance(value, list):
        return [_for_display(item) for item in value]
    if isinstance(value, str):
        # DaCe saves a symbol as `symbol($N, dtype=dace.int64)`, which its viewer prints as it is.
        return _inert(value if is_code else _TYPED_SYMBOL.sub(r"\1\2", value))
    return value


def _inert(text: str) -> str:
    """`text` with an invisible character wherever a tag or an entity could start.

    The viewer writes the same strings both to a canvas and, unescaped, into the HTML of its
    sidebar and tooltips. Entities would show on the canvas; this reads correctly in both.
    """
    return _STARTS_MARKUP.sub(rf"\g<0>{_WORD_JOINER}", text)


def _policy(scripts: list[str]) -> str:
    """Has the browser refuse every request, and every script and click handler but these."""
    digests = (base64.b64encode(hashlib.sha256(text.encode()).digest()) for text in scripts)
    allowed = " ".join(f"'sha256-{digest.decode()}'" for digest in digests)
    # The viewer's advanced search evaluates what the reader types.
    return (
        f"default-src 'none'; script-src {allowed} 'unsafe-hashes' 'unsafe-eval'; "
        "style-src 'unsafe-inline'; img-src data: blob:; font-src data:; "
        "base-uri 'none'; form-action 'none'"
    )
