"""A headless Chromium with WebGPU, and a server for the test's own folder."""

import functools
import http.server
import os
import shutil
import threading

import pytest

FLAGS = [
    "--enable-unsafe-webgpu",
    "--use-webgpu-adapter=swiftshader",
    # Without these, a canvas has no way to show what WebGPU draws.
    "--enable-features=Vulkan",
    "--use-vulkan=swiftshader",
    "--use-angle=swiftshader",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


@pytest.fixture(scope="package")
def browser():
    names = os.environ.get("CHROMIUM"), "chromium", "chromium-browser", "google-chrome"
    path = next(filter(None, map(shutil.which, filter(None, names))), None)
    if not path and not os.environ.get("CI"):
        pytest.skip("Chromium is not installed: put it on PATH, or name it in CHROMIUM")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=FLAGS)


class Quiet(http.server.SimpleHTTPRequestHandler):
    def log_message(self, *arguments):
        pass


@pytest.fixture
def page(browser, tmp_path):
    """It shows `tmp_path`."""
    handler = functools.partial(Quiet, directory=tmp_path)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        opened = browser.new_page(viewport={"width": 640, "height": 800})
        opened.goto(f"http://127.0.0.1:{server.server_port}/")
        yield opened
        opened.close()
        server.shutdown()


@pytest.fixture
def web(tmp_path):
    return tmp_path / "web"
