"""`show`: files, a notebook's output, and a real window on a virtual display. And pygfx."""

import base64
import io
import os
import shutil
import subprocess

import numpy as np
import pytest
import torch
from PIL import Image, ImageSequence

import pywgsl
from pywgsl import asarray, f16, show, vec3f

from ..support import run_script

same = np.testing.assert_array_equal
BYTES = np.random.default_rng(0).integers(0, 256, (5, 7, 4), np.uint8)


@pytest.mark.usefixtures("gpu_and_simulator")
def test_every_kind_of_image_is_saved_as_it_is(tmp_path):
    rgb, grey = BYTES[..., :3], BYTES[..., 0]
    for image, wanted in (
        (BYTES, BYTES),
        (rgb / 255, rgb),
        (asarray(grey.T / 255, f16).T, grey),
        (torch.tensor(rgb / 255, requires_grad=True), rgb),
        (asarray(rgb / 255, float).view(vec3f)[..., 0], rgb),
        (grey > 99, (grey > 99) * 255),
        (np.array([[-1, 2, np.nan, np.inf]]), [[0, 255, 0, 255]]),
    ):
        show(image, save=tmp_path / "a.PNG")
        same(Image.open(tmp_path / "a.PNG"), wanted)


def test_an_animation_in_a_file(tmp_path):
    seen = []

    def draw(frame):
        seen.append(frame)
        return pywgsl.full((2, 3), frame.index / 5)

    show(draw, tmp_path / "a.gif", frames=3)
    frames = ImageSequence.Iterator(Image.open(tmp_path / "a.gif"))
    assert [each.convert("L").getpixel((0, 0)) for each in frames] == [0, 51, 102]
    assert seen[2] == (2, 0.08, (0, 0), False, set())
    show(draw, tmp_path / "a.png", frames=4)
    same(Image.open(tmp_path / "a.png"), np.full((2, 3), 153))


@pytest.mark.parametrize(
    ("source", "name", "frames", "text"),
    [
        (np.zeros((3, 8, 8)), "a.png", None, r"not \(3, 8, 8\)"),
        (np.zeros((0, 8)), "a.png", None, "must have the shape"),
        (np.zeros((2, 2), int), "a.png", None, "not int64"),
        (lambda frame: None, "a.png", 2, "not NoneType"),
        (lambda frame: np.zeros((1, 1 + frame.index)), "a.gif", 2, "another size"),
        (lambda frame: BYTES, "a.gif", None, "how many frames"),
        (BYTES, "a.gif", 0, "at least 1"),
        (BYTES, "a.txt", None, "must end in"),
    ],
)
def test_a_mistake_is_named_and_the_old_file_stays(source, name, frames, text, tmp_path):
    (tmp_path / name).write_text("old")
    with pytest.raises((TypeError, ValueError), match=text):
        show(source, tmp_path / name, frames)
    assert (tmp_path / name).read_text() == "old"


def test_in_a_notebook(tmp_path):
    printed = run_script(
        tmp_path,
        """
        import sys, IPython
        sys.modules["anywidget"] = None
        shell = IPython.InteractiveShell.instance()
        shell.kernel = None
        shell.display_pub.publish = lambda data, update=False, **_: print(update, data["image/png"])
        show(lambda frame: full((1, 1), frame.index / 5), frames=2)
        """,
    ).split()
    assert printed[::2] == ["False", "True"]
    assert Image.open(io.BytesIO(base64.b64decode(printed[3]))).getpixel((0, 0)) == 51


def test_with_no_toolkit_or_no_display(tmp_path):
    script = """
        import sys
        sys.modules.update(dict.fromkeys({}))
        try:
            show(zeros((2, 2)))
        except (ImportError, DeviceError) as error:
            print(error)
        """
    missing = ["glfw", "PySide6", "PyQt6", "PySide2", "PyQt5", "wx"]
    nothing = dict.fromkeys(("DISPLAY", "WAYLAND_DISPLAY", "SSH_CLIENT", "SSH_TTY"), "")
    assert "pywgsl[window]" in run_script(tmp_path, script.format(missing), **nothing)
    assert 'pass `save="x.png"`' in run_script(tmp_path, script.format([]), **nothing)


@pytest.fixture
def display():
    if not (shutil.which("Xvfb") and shutil.which("xdotool")) and not os.environ.get("CI"):
        pytest.skip("Xvfb or xdotool is not installed")
    command = "Xvfb -displayfd 1 -screen 0 800x700x24 -nolisten tcp".split()  # noqa: SIM905
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as server:
        yield f":{int(server.stdout.readline())}"
        server.terminate()


def test_a_window_shows_the_pixels_and_hears_the_pointer_and_keys(display, tmp_path):
    printed = run_script(
        tmp_path,
        """
        import subprocess
        from PIL import ImageGrab
        colours = np.uint8([[[255, 0, 0], [10, 128, 200]], [[0, 0, 0], [77, 1, 254]]])
        image = asarray(colours.repeat(32, 0).repeat(64, 1))

        def tool(*words):
            return subprocess.check_output(["xdotool", *words], text=True).split()

        def quarters(frame):
            assert frame.time < 30, frame
            if frame.index == 5:
                (window,) = tool("search", "--name", "quarters")
                place = dict(x.split("=") for x in tool("getwindowgeometry", "--shell", window))
                screen = np.asarray(ImageGrab.grab())[int(place["Y"]) :, int(place["X"]) :]
                seen = screen[64:256:128, 128:512:256]
                print(place["WIDTH"], place["HEIGHT"], (seen == colours).all())
                tool("windowfocus", window, "mousemove", "--window", window, "400", "40")
                tool("mousedown", "1", "keydown", "w")
            if frame.pressed and frame.keys:
                raise LookupError(*frame.pointer, *frame.keys)
            return image

        with record() as recording:
            try:
                show(quarters)
            except LookupError as error:
                print(*error.args)
        print(any(type(x).__name__ == "Transferred" for x in recording._journal.commands))
        show(lambda frame: print(frame.index) or image, frames=2)
        """,
        DISPLAY=display,
        WAYLAND_DISPLAY="",
        PYWGSL_DEVICE="vulkan",
    )
    assert printed.splitlines() == ["512 256 True", "100.0 10.0 w", "False", "0", "1"]


def test_pygfx_draws_what_a_kernel_wrote(tmp_path):
    printed = run_script(
        tmp_path,
        """
        import pygfx
        from rendercanvas.offscreen import RenderCanvas

        @kernel
        def place(points: Array[vec3f], x: float):
            for i in threads(len(points)):
                points[i] = vec3f(x, 0, 0.5)

        renderer = pygfx.WgpuRenderer(canvas := RenderCanvas(size=(64, 64)))
        with use_device(renderer.device):
            points = zeros(3, vec3f)
        dots = pygfx.Points(pygfx.Geometry(positions=points.pygfx()), pygfx.PointsMaterial(size=6))
        canvas.request_draw(lambda: renderer.render(dots, pygfx.NDCCamera()))
        for x in (-0.5, 0.5):
            place(points, x)
            print(round(np.nonzero(np.asarray(canvas.draw())[32, :, 0])[0].mean() + 0.5))
        try:
            zeros(3, vec3f).pygfx()
        except DeviceError as error:
            print("use_device(renderer.device)" in str(error))
        """,
    )
    assert printed.split() == ["16", "48", "True"]
