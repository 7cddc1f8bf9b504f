"""Time the viewer in Chromium, from an empty cache. Needs playwright.

    python benchmarks/viewer.py DATA/llff/horns --downscale 8

The arguments go to ``pyfoe view``. The browser is running before the clock starts, and shares the
machine's cores with the server.
"""

import os
import shutil
import subprocess
import sys
import tempfile
import time

from common import machine, print_table, timed
from playwright.sync_api import sync_playwright

# Circles the pointer for some seconds. Returns the pictures shown a second, the longest wait
# between two in seconds, and the width of the last.
DRAG = """async (seconds) => {
  const canvas = document.querySelector("canvas");
  const start = performance.now(), first = +canvas.dataset.frames;
  let shown = first, last = start, longest = 0, now;
  while ((now = performance.now()) < start + 1000 * seconds) {
    const angle = (now - start) / 600;
    const place = { clientX: 400 + 200 * Math.sin(angle), clientY: 180 + 120 * Math.cos(angle) };
    canvas.dispatchEvent(new PointerEvent("pointermove", { pointerId: 1, buttons: 1, ...place }));
    longest = Math.max(longest, now - last);
    if (+canvas.dataset.frames > shown) [shown, last] = [+canvas.dataset.frames, now];
    await new Promise(requestAnimationFrame);
  }
  return [(shown - first) / seconds, longest / 1000, canvas.width];
}"""


def drag(page, name):
    page.mouse.move(400, 300)
    page.mouse.down()
    rate, longest, width = page.evaluate(DRAG, 4)
    page.mouse.up()
    _, rest = timed(lambda: page.wait_for_selector("canvas[data-quality=full]", timeout=0))
    return [name, float(rate), float(longest), width, rest]


def measure(page, cache):
    start = time.perf_counter()
    server = subprocess.Popen(
        [sys.executable, "-m", "pyfoe", "view", "--no-browser", "--port", "0", *sys.argv[1:]],
        stdout=subprocess.PIPE,
        text=True,
        env=os.environ | {"PYFOE_CACHE": cache},
    )
    try:
        page.goto(next(w for w in server.stdout.readline().split() if w.startswith("http")))
        page.wait_for_selector("canvas[data-quality=preview]")
        print(f"First picture: {time.perf_counter() - start:.2f} s after the command started\n")
        rows = [drag(page, "at once"), drag(page, "again")]
        header = ["drag", "frames a second", "longest wait s", "preview width", "full picture s"]
        print_table(header, rows)
    finally:
        server.terminate()
        server.wait()


def main():
    print(machine())
    with sync_playwright() as playwright, tempfile.TemporaryDirectory() as cache:
        program = shutil.which(os.environ.get("PYFOE_CHROMIUM", "chromium"))
        measure(playwright.chromium.launch(executable_path=program).new_page(), cache)


if __name__ == "__main__":
    main()
