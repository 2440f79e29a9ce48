"""Finds the kernels that a command line names, and compiles them."""

from __future__ import annotations

import contextlib
import functools
import importlib
import importlib.util
import os
import re
import sys
import sysconfig
import traceback
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from types import ModuleType
from typing import Any

from .. import language, stdlib
from ..bulk.elementwise import Elementwise
from ..errors import CompileError
from ..ir.target import Target
from ..jit.derived import whole_pullback
from ..jit.inspection import Inspectable

Outcome = tuple[str, str | BaseException]
"""A kernel's name, and its WGSL or why there is none."""


_SPECIALIZE = r"(?:Write|Annotate it, or export) `\.specialize\((.*)\)(?:\.wgsl)?`"


class UsageError(Exception):
    pass


def _is_users(file: str) -> bool:
    ours = Path(language.__file__).parent.parent
    others = [ours, ours.with_name("ops"), Path(sysconfig.get_path("stdlib"))]
    return (
        not any(Path(file).is_relative_to(each) for each in others) and "site-packages" not in file
    )


@contextlib.contextmanager
def _own_imports() -> Iterator[None]:
    """Forget the user's modules afterwards: the next target may have others of the same names."""
    path, known = list(sys.path), set(sys.modules)
    try:
        yield
    finally:
        sys.path[:] = path
        for name in set(sys.modules) - known:
            file = getattr(sys.modules[name], "__dict__", {}).get("__file__")
            if file and os.path.isabs(file) and _is_users(file):
                del sys.modules[name]


def described(error: BaseException) -> str:
    """What went wrong and where, without a traceback."""
    if isinstance(error, CompileError):
        return re.sub(_SPECIALIZE, r"Pass `--set '\1'`", str(error))
    text = "".join(traceback.format_exception_only(error)).rstrip()
    frames = traceback.extract_tb(error.__traceback__)
    own = [each for each in frames if each.line and _is_users(each.filename)]
    if own and not isinstance(error, SyntaxError):
        text += (
            f"\n  {own[-1].filename}:{own[-1].lineno}, in {own[-1].name}\n        {own[-1].line}"
        )
    return text


def _import(name: str) -> ModuleType:
    """Like `python` itself, this looks for imports beside a file, or in the current folder."""
    if not name.endswith(".py") and os.sep not in name:
        sys.path.insert(0, os.getcwd())
        return importlib.import_module(name)
    path = Path(name).absolute()
    if not path.is_file():
        raise UsageError(f"there is no file {name}")
    parts, root = [path.stem], path.parent
    while (root / "__init__.py").is_file() and (root.name + path.stem).isidentifier():
        parts, root = [root.name, *parts], root.parent
    sys.path.insert(0, str(root))
    whole = ".".join(parts).removesuffix(".__init__")
    if len(parts) > 1:  # so that its relative imports work
        return importlib.import_module(whole)
    while whole in sys.modules:
        whole += "_"
    spec = importlib.util.spec_from_file_location(whole, path)
    if not spec or not spec.loader:
        raise UsageError(f"{name} is not a Python file")
    module = sys.modules[whole] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def _kernels(target: str) -> tuple[ModuleType, dict[str, Any]]:
    place, _, name = target.rpartition(":")
    if not place or not re.fullmatch(r"[\w.]+", name) or name.endswith(".py"):
        place, name = target, ""
    arguments, sys.argv = sys.argv, [place]
    try:
        with contextlib.redirect_stdout(sys.stderr):  # what it prints is no part of a shader
            module = _import(place)
    except UsageError:
        raise
    except (Exception, SystemExit) as error:
        raise UsageError(f"importing {place} failed: {described(error)}") from None
    finally:
        sys.argv = arguments
    found = {key: x for key, x in vars(module).items() if isinstance(x, Inspectable)}
    own = {key: x for key, x in found.items() if x.__module__ == module.__name__} or found
    if name:
        chosen: Any = module
        for part in name.split("."):
            chosen = getattr(chosen, part, None)
        if not isinstance(chosen, Inspectable):
            there = f"it has {', '.join(own)}" if own else "it has none"
            raise UsageError(f"{place} has no kernel called `{name}`; {there}")
        return module, {name: chosen}
    if not own:
        raise UsageError(f"{place} has no @kernel or @elementwise function at its top level")
    return module, own


def _value(text: str, module: ModuleType) -> Any:
    """A Python expression among the module's and pywgsl's names. Any other word is a string."""
    names = vars(language) | {x: getattr(stdlib, x) for x in stdlib.__all__} | vars(module)
    try:
        return eval(text, names)
    except Exception as error:
        if isinstance(error, NameError) and text.isidentifier():
            return text
        raise UsageError(f"`{text}` cannot be evaluated: {error}") from None


def _settable(kernel: Any) -> dict[str, bool]:
    """What `specialize` takes, each with whether it is annotated as a string."""
    if isinstance(kernel, Elementwise):
        return {}
    try:
        return dict(getattr(kernel, "kernel", kernel)._interface.settable)
    except CompileError:  # which compiling it will report
        return {}


def _choices(kernel: Any, texts: dict[str, str], module: ModuleType) -> dict[str, Any]:
    return {
        name: texts[name].strip("'\"") if is_text else _value(texts[name], module)
        for name, is_text in _settable(kernel).items()
        if name in texts
    }


def found(
    targets: Sequence[str], settings: Sequence[str]
) -> Iterator[tuple[str, Callable[[], Any]]]:
    """Each kernel's name, and a function that gives it with the settings that concern it."""
    pairs = [setting.partition("=") for setting in settings]
    if bad := [name for name, equals, _ in pairs if not (equals and name.isidentifier())]:
        raise UsageError(f"--set takes NAME=VALUE, not {bad[0]!r}")
    texts = {name: text for name, _, text in pairs}
    unused = set(texts)
    for target in targets:
        with _own_imports():
            module, kernels = _kernels(target)
            for name, kernel in kernels.items():
                choices = _choices(kernel, texts, module)
                unused -= choices.keys()
                yield name, functools.partial(_specialised, kernel, choices)
    if unused:
        raise UsageError(f"no kernel here has a parameter or type variable called `{min(unused)}`")


def _specialised(kernel: Any, choices: dict[str, Any]) -> Any:
    return kernel.specialize(**choices) if choices else kernel


def _wgsl(specialised: Callable[[], Any], target: Target, grad: bool) -> str | BaseException:
    try:
        return (whole_pullback(specialised()) if grad else specialised())._compiled(target).wgsl
    except Exception as error:
        return error


def compiled(
    targets: Sequence[str], settings: Sequence[str], dialect: Target, grad: bool
) -> list[Outcome]:
    return [(name, _wgsl(each, dialect, grad)) for name, each in found(targets, settings)]
