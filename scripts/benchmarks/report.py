"""The HTML report of 10,000 results in Chromium, beside one of 100. The `review` section times writing them."""

import contextlib
import statistics
import tempfile
from pathlib import Path
from typing import Any

from benchmarks.measure import Figure
from benchmarks.review import LARGE, SMALL, realistic_payload
from browser import launch
from hajer.payload.encode import encode
from hajer.review.html import render_html
from hajer.review.run import Run

_ROUNDS = 5
_STEPS = ("Opening to a usable page", "Opening to a first search of every result", "A later search", "A filter")
# Runs in the page, so no driver time is counted. Each step ends with the frame after its result count is shown.
_TIMER = """
window.timed = (async () => {
  const frame = () => new Promise(requestAnimationFrame);
  const shown = async (ending) => {
    while (!document.getElementById("count")?.textContent.endsWith(ending)) await frame();
    await frame();
    return performance.now();
  };
  const search = (text) => {
    const box = document.getElementById("search");
    box.value = text;
    box.dispatchEvent(new Event("input", { bubbles: true }));
  };
  const usable = await shown("results");
  search(LAST_TEST);
  const searchable = await shown("1 result");
  search("refund parcel");
  const searched = await shown("results");
  document.querySelector("[name=outcome][value=failed]").click();
  await frame();
  return [usable, searchable, searched - searchable, (await shown("results")) - searched];
})();
"""


def run() -> list[Figure]:
    with tempfile.TemporaryDirectory() as folder, launch() as browser:
        paths = {size: Path(folder, f"{size}.html") for size in (SMALL, LARGE)}
        payloads = {size: realistic_payload(size, seed=1) for size in paths}
        for size, path in paths.items():
            path.write_bytes(render_html([Run(payloads[size])], None, None).encode())
        rounds = [[_visit(browser, path, size) for size, path in paths.items()] for _ in range(_ROUNDS)]
        megabytes = paths[LARGE].stat().st_size / 1e6
    figures = []
    for step, name in enumerate(_STEPS):
        small, large = (statistics.median(visits[side][step] for visits in rounds) for side in (0, 1))
        measured = f"{large:.0f} ms, {large / small:.1f}x that of {SMALL} results ({small:.0f} ms)"
        figures.append(Figure(f"{name}, {LARGE:,} results", measured))
    size = f"{megabytes:.1f} MB, from a payload of {len(encode(payloads[LARGE])) / 1e6:.1f} MB"
    return [*figures, Figure(f"The file, {LARGE:,} results", size)]


def _visit(browser: Any, path: Path, size: int) -> list[float]:
    with contextlib.closing(browser.new_context()) as context:
        page = context.new_page()
        page.add_init_script(_TIMER.replace("LAST_TEST", f'"order_{size - 1}"'))
        page.goto(path.as_uri())
        return page.evaluate("window.timed")
