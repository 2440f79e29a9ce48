"""The disk cache. A module that is loaded again stands for another process: its kernels are new."""

import os
import shutil
import subprocess
import sys
import textwrap

import numpy as np
import pytest

import pywgsl
from pywgsl.jit import program
from pywgsl.jit.cache import files

from ..support import PRELUDE, ROOT, floats, ints, load_module, python, search_path

EXAMPLE = """
import enum, types
SCALE = 2
TABLE = np.arange(3.0)
TABLE.setflags(write=False)
settings = types.SimpleNamespace(gain=3)
Kind = f32

class Mode(enum.Enum):
    ONE = 1

class Pair(NamedTuple):
    a: float
    b: float = 5.0

    def total(self):
        return self.a + self.b

@dataclasses.dataclass
class Point:
    x: float = 7.0

class Plain:
    level = 11

    def __init__(self):
        self.own = 13

plain = Plain()

def make(step):
    return lambda v: v + step

shifted = make(17)

def helper(v, bias=19, *, more=23):
    own: Kind = 29.5 // 1
    return v * SCALE + bias + more + own / 2

def whole(v: "Whole"):
    return v // 2 + int(bitcast(v, u32) % 7)

Whole = float

@wgsl_function("return v + 31.0;")
def raw(v: f32) -> f32:
    return v + 31

@elementwise
def widened(v):
    return v * FACTOR

FACTOR = 1

@kernel
def example(x: Array[f32], n: Array[i32], size: Const[int] = 37):
    wide = widened(n)
    for i in threads(len(x)):
        v = helper(x[i]) + TABLE[i + 1] + settings.gain + Mode.ONE.value + Pair(x[i]).total()
        x[i] = raw(v) + Point().x + plain.level + plain.own + shifted(0) + size + whole(i + 41)
    return wide
"""
CHANGES = [
    ("SCALE = 2", "SCALE = 3"),
    ("v * SCALE", "v - SCALE"),
    ("arange(3.0)", "arange(3.0) * 2"),
    ("gain=3", "gain=4"),
    ("ONE = 1", "ONE = 2"),
    ("float = 5.0", "float = 6.0"),
    ("self.a + self.b", "self.a * self.b"),
    ("float = 7.0", "float = 8.0"),
    ("level = 11", "level = 12"),
    ("own = 13", "own = 14"),
    ("make(17)", "make(18)"),
    ("bias=19", "bias=20"),
    ("more=23", "more=24"),
    ("Whole = float", "Whole = int"),
    ("v + 31.0;", "v + 32.0;"),
    ("= 37", "= 38"),
    ("FACTOR = 1", "FACTOR = 1.5"),
    ("Kind = f32", "Kind = f32; len = lambda x: 0"),
]


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("PYWGSL_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture
def compiled(cache, monkeypatch):
    """The stages of the compiler that have run since it was last cleared."""
    found = []
    for name in ("compile_program", "compile_shader", "lower_entry"):
        real = getattr(program, name)
        monkeypatch.setattr(program, name, lambda *x, n=name, f=real: found.append(n) or f(*x))
    return found


@pytest.fixture
def again(tmp_path, monkeypatch):
    """Loads a module from one and the same file."""
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    return lambda text: load_module(tmp_path / "same.py", PRELUDE + textwrap.dedent(text))


def outcome(module):
    wide = module.example(x := floats(1.5), ints(3))
    return x.tolist(), wide.tolist(), wide.dtype


def test_nothing_is_compiled_twice(again, compiled):
    first = outcome(module := again(EXAMPLE)), module.example.wgsl, module.example.bindings
    assert compiled
    compiled.clear()
    module = again(EXAMPLE)
    assert (outcome(module), module.example.wgsl, module.example.bindings) == first
    assert not compiled
    module.SCALE = 4
    assert outcome(module)[0] == [first[0][0][0] + 3]


@pytest.mark.slow
def test_no_change_gives_a_stale_hit(again, compiled):
    original = outcome(again(EXAMPLE))
    for old, new in CHANGES:
        compiled.clear()
        assert outcome(again(EXAMPLE)) == original and not compiled
        changed = outcome(again(EXAMPLE.replace(old, new)))
        assert changed != original, new
        if "FACTOR" in old:
            assert changed[1:] == ([4.5], np.float32)


UNGUARDED = {
    "a method that words a message": """
        @dataclasses.dataclass
        class Named:
            def __str__(self): return "x" * V
        named = Named()
        def value(): return len(f"{named}")
    """,
    "a default factory": """
        @dataclasses.dataclass
        class Point:
            x: float = dataclasses.field(default_factory=lambda: float(V))
        def value(): return Point().x
    """,
    "the number of an enum's member": """
        import enum
        class Level(int, enum.Enum):
            def __new__(cls, label):
                member = int.__new__(cls, V)
                member._value_ = label
                return member
            LOW = "low"
        def value(): return Level.LOW + 0
    """,
    "a registered class": """
        import abc
        class Kind(abc.ABC): ...
        class Own: ...
        own, _ = Own(), V == 2 and Kind.register(Own)
        def value(): return 1 + isinstance(own, Kind)
    """,
    "a new built-in": """
        import builtins
        builtins.GAIN = V
        def value(): return GAIN
    """,
    "an object's attribute": """
        @dataclasses.dataclass
        class Settings:
            gain: int
            unread: Any
        settings = Settings(V, [(k, k) for k in range(50_000)])
        def value(): return settings.gain
    """,
}


@pytest.mark.parametrize("name", UNGUARDED)
def test_a_change_that_only_shows_through_python(name, again, compiled, monkeypatch):
    monkeypatch.setattr("builtins.GAIN", 0, raising=False)
    fill = "@kernel\ndef fill(x: Array[f32]):\n    for i in threads(1):\n        x[i] = value()"
    for v in (1, 2, 2):
        compiled.clear()
        again(f"V = {v}{textwrap.dedent(UNGUARDED[name])}{fill}").fill(x := floats(0))
        assert x[0] == v
    assert bool(compiled) == (
        name not in ("an object's attribute", "the number of an enum's member")
    )


def test_what_changes_after_a_hit_is_not_stored(again, cache):
    text = """
        @kernel
        def fill(x: Array[f32], vectors: Const[Any]):
            for i in threads(len(x)):
                x[i] = vectors[0].x
    """
    again(text).fill(floats(0), (pywgsl.vec2f(1),))
    fill, x = again(text).fill, pywgsl.zeros(4)
    fill(x, (vector := pywgsl.vec2f(1),))
    vector.x = 9
    for each in (fill, again(text).fill):
        each(x[::2], (pywgsl.vec2f(1),))
        assert x.tolist() == [1] * 4


def test_a_kernel_sees_a_change_of_what_an_elementwise_function_gives(again):
    outcome(module := again(EXAMPLE))
    module.FACTOR = 1.5
    assert outcome(module)[1:] == ([4.5], np.float32)


def test_a_module_with_the_name_of_one_of_pythons(again, cache, tmp_path, monkeypatch):
    text = """
        from colorsys import shade

        @kernel
        def example(x: Array[f32]):
            for i in threads(len(x)):
                x[i] = shade()
    """
    for value in (1, 22):
        own = load_module(tmp_path / "colorsys.py", f"def shade(): return {value}")
        monkeypatch.setitem(sys.modules, "colorsys", own)
        again(text).example(x := floats(0))
        assert x[0] == value


@pytest.mark.usefixtures("everywhere")
def test_errors_and_prints_read_the_same(again, compiled, capsys):
    text = """
        class Odd(ValueError): ...

        @kernel
        def example(x: Array[f32], k: int):
            assert k < 9, f"{k} is too large"
            for i in threads(len(x)):
                print(i, x[i])
                if k == 1:
                    raise Odd(f"{x[i]} at {i}")
    """
    seen = []
    for _ in range(2):
        compiled.clear()
        module = again(text)
        for k, error in ((1, module.Odd), (9, AssertionError)):
            with pytest.raises(error) as raised:
                module.example(floats(2.5), k)
            seen.append((str(raised.value), raised.value.__notes__, capsys.readouterr().out))
    assert seen[:2] == seen[2:] and seen[0][::2] == ("2.5 at 0", "0 2.5\n")
    assert bool(compiled) == (pywgsl.current_device().backend == "sim")


def test_a_fault_names_its_place(again, compiled):
    text = """
        @kernel
        def example(x: Array[f32]):
            for i in threads(1):
                x[i + 3] = 1
    """
    for _ in range(2):
        compiled.clear()
        with (
            pytest.raises(IndexError, match=r"index 3 .* shape \(2,\)") as raised,
            pywgsl.checked(),
        ):
            again(text).example(floats(1, 2))
        assert "x[i + 3] = 1" in raised.value.__notes__[0]
    assert not compiled


def test_a_recording_keeps_what_ran(again, cache):
    outcome(again(EXAMPLE))
    with pywgsl.record() as recording:
        outcome(module := again(EXAMPLE))
    module.SCALE = 12345
    assert "const SCALE = 2;" in recording.launches[-1].wgsl


@pytest.mark.parametrize("damage", [b"", b"\xff\x00", b"[]", "cut", "flipped", "swapped", "folder"])
def test_damage_only_costs_time(damage, again, cache):
    wanted, paths = outcome(again(EXAMPLE)), sorted(cache.iterdir())
    texts = [path.read_bytes() for path in paths]
    for path, text, other in zip(paths, texts, texts[1:] + texts[:1], strict=True):
        harmed = {"cut": text[:-9], "flipped": text.replace(b"2.0", b"3.0"), "swapped": other}
        path.unlink()
        path.mkdir() if damage == "folder" else path.write_bytes(harmed.get(damage, damage))
    assert outcome(again(EXAMPLE)) == wanted
    assert sorted(cache.iterdir()) == paths


def test_a_folder_that_cannot_be_written(again, cache):
    wanted = outcome(again(EXAMPLE))
    shutil.rmtree(cache)
    cache.write_text("a file is in its place")
    assert outcome(again(EXAMPLE)) == wanted


def test_the_size_is_limited_and_other_files_stay(cache, monkeypatch):
    monkeypatch.setattr(files, "LIMIT", 2**18)
    cache.mkdir()
    (cache / "mine.json").write_text("1")
    for k in range(200):
        files.store(k, "x" * 4000)
        assert files.load(0), "it is used all the time"
        assert sum(each.stat().st_size for each in cache.iterdir()) <= 2**18
    assert files.load(199) and not files.load(1) and (cache / "mine.json").exists()


def test_a_winner_is_kept_until_its_code_changes(again, cache, monkeypatch):
    text = """
        STEP = 1

        @autotune(size=(32, 64, 3))
        @kernel
        def example(x: Array[f32], size: Const[int]):
            assert size > 3, "too small"
            for i in threads(len(x), size=size):
                x[i] += STEP
    """

    def tuned(text):
        (example := again(text).example)(x := floats(1))
        return x[0], example.best, repr(example.timings)

    first = tuned(text)
    assert tuned(text) == first and "too small" in first[2]
    changed = tuned(text.replace("STEP = 1", "STEP = 22"))
    assert changed[0] == 23 and changed[2] != first[2]


SCRIPT = """
import numpy as np
from pywgsl import ops
from pywgsl.jit import program
real, count = program.compile_program, []
program.compile_program = lambda *x: count.append(1) or real(*x)
print(ops.avg_pool2d(np.ones((1, 4, 4), np.float32), 2).sum(), bool(count))
"""


@pytest.mark.slow
def test_processes_share_it_until_pywgsl_changes(tmp_path):
    for name in ("pywgsl", "ops"):
        shutil.copytree(ROOT / name, tmp_path / name)
    variables = {"PYWGSL_CACHE": str(tmp_path / "cache"), "PYTHONPATH": search_path(tmp_path)}
    command, options = [sys.executable, "-c", SCRIPT], {"cwd": tmp_path, "text": True}
    racing = [
        subprocess.Popen(command, env=os.environ | variables, stdout=subprocess.PIPE, **options)
        for _ in range(3)
    ]
    assert [each.communicate(timeout=120)[0][:4] for each in racing] == ["4.0 "] * 3
    assert python("-c", SCRIPT, cwd=tmp_path, **variables).stdout == "4.0 False\n"
    with open(tmp_path / "ops/_sums.py", "a") as file:
        file.write("\n")
    assert python("-c", SCRIPT, cwd=tmp_path, **variables).stdout == "4.0 True\n"


@pytest.mark.skipif(sys.platform != "linux", reason="the place is that of Linux")
def test_the_usual_place_and_turning_it_off(tmp_path):
    script = "import os; os.environ['PYWGSL_CACHE'] == '0' or os.environ.pop('PYWGSL_CACHE')\n"
    script += "from tests.compiler.showcase import saxpy; saxpy.wgsl"
    for setting, is_used in (("0", False), ("unset", True)):
        result = python("-c", script, XDG_CACHE_HOME=str(tmp_path), PYWGSL_CACHE=setting)
        assert (result.stderr, (tmp_path / "pywgsl").exists()) == ("", is_used)
