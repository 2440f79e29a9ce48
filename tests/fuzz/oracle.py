"""Runs a generated program in CPython, and says for which threads the GPU has to agree."""

import ast
import warnings

import numpy as np

from .programs import COLUMNS, OUTPUTS

THREADS = 16


def inputs(seed):
    random = np.random.default_rng(seed)
    shape = THREADS, COLUMNS
    arrays = [
        random.integers(-12, 13, shape).astype(np.int32),
        (random.integers(-40, 41, shape) / 4).astype(np.float32),
        random.integers(0, 2**32, shape).astype(np.uint32),
        *(np.zeros((THREADS, OUTPUTS), dtype) for dtype in (np.int32, np.float32, np.uint32)),
    ]
    return arrays, (int(random.integers(-9, 10)), float(random.integers(-8, 9) / 4))


def _as_python(array):
    """Elements that are Python's own numbers, but for u32, which has to wrap."""
    boxed = np.empty(array.shape, object)
    boxed.flat = list(array.flat) if array.dtype == np.uint32 else array.ravel().tolist()
    return boxed.view(_Bounded)


class _Inexact(Exception):
    pass


class _Bounded(np.ndarray):
    """Stops a thread that stores an int which no i32 holds, as repeated `x[i] += x[i]` does."""

    def __setitem__(self, index, value):
        if isinstance(value, int) and not -(2**31) <= value < 2**31:
            raise _Inexact
        super().__setitem__(index, value)


def _exact(value):
    """Stop a thread whose numbers grow past what i32 and f32 hold exactly, in any order of sums."""
    if isinstance(value, int | np.int32) and abs(value) > 2**14:
        raise _Inexact
    if isinstance(value, float) and (abs(value) > 2**14 or value * 256 % 1):
        raise _Inexact
    if type(value).__name__ in ("vec2i", "complex"):
        for each in (value.real, value.imag) if isinstance(value, complex) else value:
            _exact(each)
    return value


class _Watch(ast.NodeTransformer):
    def visit_BinOp(self, node):
        return ast.Call(ast.Name("_exact", ast.Load()), [self.generic_visit(node)], [])

    def visit_AugAssign(self, node):
        if isinstance(node.target, ast.Name | ast.Attribute):
            return [
                self.generic_visit(node),
                ast.parse(f"_exact({ast.unparse(node.target)})").body[0],
            ]
        return self.generic_visit(node)


def _run(tree, arrays, scalars, rows):
    scope = {"_exact": _exact, "__name__": __name__}
    exec(compile(ast.fix_missing_locations(tree), "<fuzzed>", "exec"), scope)
    boxed, finished = [_as_python(array) for array in arrays], []
    with np.errstate(all="ignore"), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        for row in rows:
            scope["threads"] = lambda count, row=row: [row]
            try:
                scope["fuzzed"](*boxed, *scalars)
                finished.append(row)
            except _Inexact:
                pass
    return boxed[3:], finished


def expected(source, arrays, scalars):
    """The threads that stay exact, and the outputs that the untouched program gives for them."""
    _, rows = _run(_Watch().visit(ast.parse(source)), arrays, scalars, range(THREADS))
    outputs, _ = _run(ast.parse(source), arrays, scalars, rows)
    return rows, [np.array(each[rows], np.float64) for each in outputs]
