import json
import os
import re
import shutil
import subprocess
from html.parser import HTMLParser

import dace
import pytest

from sdfg_backend.cli import viewer

MARKUP = "</script><!-- <img class=stray src=x onerror=alert(1)> &lt;"
CODE = f"y = static_cast<double>(x); // {MARKUP}"

# Opens the sidebar and the tooltip of everything in the graph, as a reader would.
PROBE = """
const seen = {labels: [], sidebar: "", stray: 0, refused: []};
document.addEventListener("securitypolicyviolation", e => seen.refused.push(e.violatedDirective));
viewer.on("initialized", () => setTimeout(() => {
    const renderer = viewer.get_renderer();
    const strays = () => document.querySelectorAll(".stray").length;
    renderer.doForAllGraphElements((group, info, element) => {
        seen.labels.push(element.label());
        viewer.linkedUI.showElementInfo(element, renderer);
        seen.sidebar += document.getElementById("sidebar").textContent;
        const tooltip = document.body.appendChild(document.createElement("div"));
        element.tooltip(tooltip, renderer);
        seen.stray += strays();
    });
    viewer.outline();
    seen.stray += strays();
    setTimeout(() => {
        const canvas = renderer.get_canvas();
        const {data} = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
        seen.colours = new Set(new Uint32Array(data.buffer)).size;
        console.log("SEEN" + JSON.stringify(seen) + "SEEN");
    }, 1000);
}, 1000));
"""


@pytest.fixture
def sdfg():
    sdfg = dace.SDFG("copy")
    for name in ("source", "target"):
        sdfg.add_array(name, [dace.symbol("size", dace.int64)], dace.float64)
    sdfg.add_state("only").add_mapped_tasklet(
        MARKUP,
        {"i": "0:size"},
        {"x": dace.Memlet("source[i]")},
        CODE,
        {"y": dace.Memlet("target[i]")},
        language=dace.Language.CPP,
        external_edges=True,
    )
    return sdfg


def tags(text):
    found = []
    parser = HTMLParser()
    parser.handle_starttag = lambda tag, attributes: found.append((tag, dict(attributes)))
    parser.feed(text)
    return found


def test_the_page_links_to_nothing_and_an_sdfg_adds_no_tags(sdfg):
    found = tags(viewer.page(sdfg))
    assert [tag for tag, attributes in found if {"src", "href"} & set(attributes)] == []
    assert found == tags(viewer.page(dace.SDFG("empty")))


def test_the_page_carries_the_licence_of_the_viewer(sdfg):
    assert "Scalable Parallel Computing Lab, ETH Zurich" in viewer.page(sdfg)


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium")
def test_a_browser_draws_the_graph_and_shows_markup_as_text(sdfg, tmp_path, monkeypatch):
    monkeypatch.setattr(viewer, "_START", viewer._START + PROBE)
    path = tmp_path / "page.html"
    path.write_text(viewer.page(sdfg), encoding="utf-8")
    command = [
        *("chromium", "--headless", "--disable-gpu", "--disable-quic", "--no-first-run"),
        *("--disable-background-networking", "--disable-component-update", "--disable-sync"),
        *(["--no-sandbox"] if os.geteuid() == 0 else []),
        *("--enable-logging=stderr", "--virtual-time-budget=5000"),
        f"--user-data-dir={tmp_path / 'profile'}",
        f"--screenshot={tmp_path / 'page.png'}",
        path.as_uri(),
    ]
    log = subprocess.run(command, capture_output=True, text=True, timeout=180, check=True).stderr
    assert "Uncaught" not in log
    assert "Content Security Policy" not in log
    seen = json.loads(re.search("SEEN(.*)SEEN", log)[1].replace("\u2060", ""))
    assert (seen["stray"], seen["refused"]) == (0, [])
    assert {"source", "target", MARKUP} <= set(seen["labels"])
    assert CODE in seen["sidebar"]
    assert "[0:size]" in seen["sidebar"]
    assert seen["colours"] > 10
