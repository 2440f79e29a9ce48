"""The `pywgsl` command: `dump`, `check`, `export`, `devices` and `selftest`."""

from __future__ import annotations

import argparse
import contextlib
import os
import re
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from .. import __version__
from ..backends.wgsl.names import Namer
from ..errors import DeviceError
from ..ir.target import Target
from ..jit.launch import target_for
from ..runtime.gpu.adapter import adapters, backend_of
from ..runtime.limits import DEFAULT_LIMITS
from ..runtime.selection import FEATURES, current_device, current_driver, use_device
from ..tools.export.files import RESERVED_FILES, replace_files
from ..tools.export.package import write_package
from .targets import Outcome, UsageError, compiled, described, found

_TARGET = "FILE.py, FILE.py:NAME, module or module:NAME"


def _seconds(text: str) -> float:
    with contextlib.suppress(ValueError):
        if float(text) > 0:
            return float(text)
    raise argparse.ArgumentTypeError(f"{text!r} is not a positive number")


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("pywgsl", description="GPU kernels in Python, as WGSL.")
    parser.add_argument("--version", action="version", version=f"pywgsl {__version__}")
    commands = parser.add_subparsers(dest="command", required=True)
    dump = commands.add_parser("dump", help="print kernels' WGSL; needs no GPU")
    check = commands.add_parser("check", help="compile kernels, and show only their errors")
    package = commands.add_parser("export", help="write kernels as a package for JavaScript")
    commands.add_parser("devices", help="list the adapters, with their features and limits")
    selftest = commands.add_parser("selftest", help="check a GPU's results, for a bug report")
    selftest.add_argument("--device", metavar="NAME", help="in place of the default device")
    selftest.add_argument(
        "--seconds", type=_seconds, default=50.0, help="stop after so long (default: 50)"
    )
    for each, count in ((dump, "*"), (check, "+"), (package, "*")):
        each.add_argument("targets", nargs=count, metavar="TARGET", help=_TARGET)
        each.add_argument(
            "--set",
            action="append",
            default=[],
            metavar="NAME=VALUE",
            help="a Const parameter, type variable or rank: width=64, T=f32, x='Array2D[f32]'",
        )
    dump.add_argument("--source", action="store_true", help="put each Python line above its WGSL")
    dump.add_argument("--grad", action="store_true", help="each kernel's backward pass instead")
    dump.add_argument(
        "--optimized", action="store_true", help="as tuned for speed, which is what runs"
    )
    dump.add_argument("--device", metavar="NAME", help="in this device's dialect, not a browser's")
    dump.add_argument("--ops", action="store_true", help="the operators' shaders, in typical calls")
    dump.add_argument("-o", "--output", type=Path, metavar="FOLDER", help="write NAME.wgsl files")
    package.add_argument("--ops", action="store_true", help="the operators, forward and backward")
    package.add_argument("--plain", action="store_true", help="shaders that are not tuned")
    package.add_argument("-o", "--output", type=Path, metavar="FOLDER", required=True)
    return parser


def main(arguments: Sequence[str] | None = None) -> int:
    parser = _parser()
    options = parser.parse_args(arguments)
    if options.command in ("dump", "export") and not (options.targets or options.ops):
        parser.error(f"{options.command} needs --ops or a target: {_TARGET}")
    if hasattr(sys.stdout, "reconfigure"):
        sys.stdout.reconfigure(encoding="utf-8")  # as WGSL is, whatever the locale
    try:
        actions = {"export": _export, "devices": _devices, "selftest": _selftest}
        status = actions.get(options.command, _compile)(options)
        sys.stdout.flush()
        return status
    except BrokenPipeError:  # the reader, such as `head`, has seen enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 0
    except (UsageError, DeviceError, OSError) as error:
        print(f"pywgsl: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130


def _target(options: argparse.Namespace) -> Target:
    target = Target()
    if options.device is not None:
        with use_device(options.device):
            target = target_for(current_driver(), checked=False)._replace(simulated=False)
    return target._replace(annotated=options.source, tuned=options.optimized)


def _outcomes(options: argparse.Namespace) -> Iterator[Outcome]:
    target = _target(options) if options.command == "dump" else Target()
    yield from compiled(options.targets, options.set, target, getattr(options, "grad", False))
    if getattr(options, "ops", False):
        from .operators import operator_shaders

        yield from operator_shaders(target).items()


def _compile(options: argparse.Namespace) -> int:
    failed, stems, shown, files = 0, Namer(RESERVED_FILES), 0, {}
    for name, result in _outcomes(options):
        if isinstance(result, BaseException):
            print(f"{name}: {described(result)}", file=sys.stderr)
            failed += 1
        elif options.command == "check":
            print(f"{name}: ok")
        elif options.output:
            files[f"{stems.claim(name.lower())}.wgsl"] = result.encode()  # case may be ignored
        else:
            print("\n" * bool(shown) + _coloured(result), end="")
            shown += 1
    if files:
        replace_files(options.output, files, {x for x in files if _is_dumped(options.output / x)})
        print(*(options.output / name for name in files), sep="\n")
    return int(failed > 0)


def _export(options: argparse.Namespace) -> int:
    kernels = dict[str, Any]()
    if options.ops:
        from .exported import operators

        kernels = operators()
    try:
        for name, specialised in found(options.targets, options.set):
            if name in kernels:
                raise UsageError(f"two kernels are called `{name}`; export one of them")
            kernels[name] = specialised()
        write_package(options.output, kernels, not options.plain)
    except (UsageError, OSError):
        raise
    except Exception as error:
        print(described(error), file=sys.stderr)
        return 1
    print(f"{options.output / 'index.js'}: {', '.join(kernels)}")
    return 0


def _is_dumped(path: Path) -> bool:
    return path.is_file() and bool(re.match(rb"\W*// \S+, from .+:\d+\r?\n", path.read_bytes()))


def _coloured(wgsl: str) -> str:
    if not sys.stdout.isatty() or os.environ.get("NO_COLOR") or os.environ.get("TERM") == "dumb":
        return wgsl
    from pygments import highlight
    from pygments.formatters import TerminalFormatter
    from pygments.lexers import get_lexer_by_name

    return highlight(wgsl, get_lexer_by_name("wgsl"), TerminalFormatter())


def _selftest(options: argparse.Namespace) -> int:
    from ..selftest import report, runner

    name = os.environ.get("PYWGSL_DEVICE", "") if options.device is None else options.device
    with use_device(name) as device:
        print(report.machine(device), end="\n\n", flush=True)
    checks, outcomes = runner.all_checks(), []
    try:
        with contextlib.closing(runner.outcomes(checks, name, options.seconds)) as running:
            for outcome in running:
                outcomes.append(outcome)
                if sys.stderr.isatty():
                    print(f"{len(outcomes)} of {len(checks)}", end="\r", file=sys.stderr)
    finally:
        print(report.results(checks, outcomes))
    if not outcomes:
        raise UsageError(f"no check ended within {options.seconds:g} s; raise --seconds")
    return int(any(each.problem for each in outcomes))


def _devices(options: argparse.Namespace) -> int:
    for adapter in adapters():
        info = adapter.info
        print(f"{info['device']} ({backend_of(adapter)}, {info['adapter_type']})")
        features = FEATURES & adapter.features
        print(f"  {'features':<40}{', '.join(sorted(features)) or 'none that pywgsl uses'}")
        for limit, default in DEFAULT_LIMITS.items():
            print(f"  {limit:<40}{adapter.limits[limit]:,} (a browser's default: {default:,})")
    print("simulator (sim, CPU)")
    device = current_device()
    print(f"\nThe default is {device.name} ({device.backend}). PYWGSL_DEVICE chooses another.")
    return 0
