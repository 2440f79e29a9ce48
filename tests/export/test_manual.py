"""The manual's JavaScript, in Chromium. A comment that ends a line has what that line shows."""

import re

import pytest

from ..test_docs import PAGES, blocks, run_python_of

LOGGING = """<!doctype html><output></output><script type="module">
console.log = (...values) => (document.querySelector("output").value = values.join(" "));
SCRIPT</script>"""


def words(text):
    found = re.findall(r"(-?[\d.]+)|(\w+)", text)
    return [word or round(float(number), 5) for number, word in found]


@pytest.mark.parametrize(
    "manual", [x for x in PAGES if blocks(x, "js") or blocks(x, "html")], ids=lambda x: x.name
)
def test_the_javascript_of_a_page_shows_what_it_says(manual, page, tmp_path):
    run_python_of(manual, tmp_path)
    (html,) = blocks(manual, "html") + [LOGGING.replace("SCRIPT", x) for x in blocks(manual, "js")]
    (tmp_path / "index.html").write_text(html, encoding="utf-8")
    page.goto(f"{page.url}index.html")
    shown = page.wait_for_selector("output:not(:empty)", timeout=60_000).text_content()
    assert words(shown) == words(re.search(r"; // (.*)", html)[1])
