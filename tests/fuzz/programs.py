"""Generates random, well-typed kernels as syntax trees.

Each thread reads its own row of the inputs and writes its own row of the outputs. Loops are bounded
and indices are in range by construction; `oracle` weeds out the threads that overflow.
"""

import ast
import copy
import random
from dataclasses import dataclass, field

COLUMNS = 6
OUTPUTS = 12
FIRST_REPEATING = 3000
"""From this seed on, an operation often has the same expression on both sides."""
FIRST_EDGY = 1_000_000
"""From this seed on, programs have NumPy's bools, tables, and numbers near the edges of 32 bits."""
EDGY = {
    "int": """
        int(TABLE[I1 % 400 - 200]); int(GRID[I1 % 3, I2 % 4 - 2]); LONG[I1 % 150]
        int(~np.isnan(F1))
        len(range((-2000000000, 5)[I1 % 2], 2000000000, (1000000000, 700000000)[I2 % 2]))
        ~bool(B1); ~(not I1); cdiv(int(I1), 3); int(cdiv(W1, W2 | 1) & 15)
        functools.partial(max, I1)(I2)""",
    "float": """
        F1 % (F2 or 0.75); F1 // (F2 or 3.0); math.fmod(F1, F2 or 1.5)
        math.remainder(F1, F2 or 2.5)
        math.fsum((1e8, F1, -1e8, F2)); float(f32(W1 >> 8)) % 7.0; two_sum(F1, F2)""",
    "bool": """
        bool(~(W1 < W2)); bool(~np.isfinite(F1) | ~np.signbit(F2 or 1.0)); bool(np.add(B1, B2))
        bool(~np.logical_xor(I1, B1)); bool(~(W1 < u32(W2) < W3)); isinstance(I1, float)
        (lambda n: n == float(f32(n)))(int(W1 >> 7))
        (lambda n: n < float(f32(n)))(int(W1 >> 1))""",
}
FIRST_RICH = 2_000_000
"""From this seed on, they also have 64-bit and complex numbers, records and assigned components."""
RICH = {
    "long": """
        L1 + L2; L1 - L2; L1 * L2; L1 ^ ~L2; L1 // (L2 | 1); L1 % (L2 >> W1 % 64 | 1); u64(W1) << 29
        L1 << W1 % 64; max(L1, L2); L1 + W1; L1 ** 3
        bitcast(i64(I1) * 0x200000000000 // (I2 or 7), u64)""",
    "gaussian": """
        G1 + G2; G1 * G2; G1 - F1; I1 * G1; G1 / 4; G1 / 2j; G1.conjugate(); -G1; G1**2
        complex(F1, I1)""",
    "record": """
        Record(V1, F1); Record(R1.cell, R2.weight); dataclasses.replace(R1, weight=F1)
        R1.moved(V1); copy.copy(R1)""",
    "int": """
        int(i64(I1) * 0x10000000000 % (i64(I2) * 0x200000000 + 99999) >> 30)
        int(L1 % 1000); int(i8(I1 % 200 - 100))
        Rng(I1, I2).integers(-9, 9); int(V1.sum()); int(np.where(V1 > V2, V1, 3)[1])""",
    "float": "G1.real; G1.imag; R1.weight; float(np.outer(V1, V2)[1, 0]); float(L1 >> 54)",
    "bool": """
        bool(L1 < L2); bool(L1 == W1); G1 == G2; bool((V1 <= V2).all())
        bool(L1 >> 56 > float(F1))""",
    "word": "u32(L1 >> 32); u32(L1 & 0xFFFFFFFF)",
    "vector": "R1.cell; V1[::-1].copy()",
}
CHANGES = {
    "vector": ["A.x = I1", "A[I1 % 2] += I2", "A.yx = V1", "A[:] -= int(I1)"],
    "record": ["A.weight = F1", "A.cell.y -= I1", "A.cell = V1", "A.cell += V1"],
}
RICH_HEADER = """\
import copy, dataclasses
from pywgsl import Rng, i8, i64, u64
@dataclasses.dataclass
class Record:
    cell: vec2i
    weight: float
    def moved(self, by):
        return Record(self.cell + by, self.weight)
"""
EDGY_HEADER = """\
import functools
import numpy as np
from pywgsl import cdiv, precise

TABLE = np.arange(200) * 7 % 23 - 9
GRID = np.array([[1, 2], [3, 4], [5, 6]], np.int16)
TABLE.flags.writeable = GRID.flags.writeable = False
LONG = tuple(pow(k, 2, 31) for k in range(150))

@precise
def two_sum(a, b):
    return a + b - (a + b - a - b)
"""
SHOWN = {
    "float": ("floats", "A"),
    "word": ("words", "A"),
    "pair": ("floats", "A[0] + A[1]"),
    "vector": ("ints", "A.x - 2 * A.y"),
    "long": ("words", "u32((A >> 32 ^ A * 3) & 0xFFFFFFFF)"),
    "gaussian": ("floats", "A.real - 2 * A.imag"),
    "record": ("floats", "A.weight + A.cell.x - 2 * A.cell.y"),
}
"""The output to which a name of each kind is added in the end, and how."""
KINDS = ("int", "int", "int", "float", "float", "bool", "word", "pair", "vector")
# WGSL's keywords and built-ins, the writer's own names, and names that need respelling.
AWKWARD = """
target filter ref loop select step length mix let var fn switch default struct type self id groups
params Params thread index report raised floor_div wrap_index array vec4 atomic λ größe 变量 __x _y
a a_0 a_1 b x_len value sum_1 chosen test skip finished position main true f16 texture sampler gl_x
""".split()  # noqa: SIM905
HEADER = """\
import math
from pywgsl import Array2D, bitcast, clamp, f32, i32, local, threads, u32, unroll, vec2i

def bump(counters, row):
    counters[row, -1] += 1
    return counters[row, -1]

"""
SIGNATURE = """\
def fuzzed(ints: Array2D[i32], floats: Array2D[f32], words: Array2D[u32], out_ints: Array2D[i32],
           out_floats: Array2D[f32], out_words: Array2D[u32], count: int, scale: float): pass
"""


def node(template, **parts):
    """The statement or expression `template`, with these trees in place of its capitals.

    Each is copied: astor notes on a node whether it needs parentheses, so none may stand twice.
    """

    class Fill(ast.NodeTransformer):
        def visit_Name(self, name):
            part = parts.get(name.id, name)
            return ast.Name(part, name.ctx) if isinstance(part, str) else copy.deepcopy(part)

    tree = Fill().visit(ast.parse(template).body[0])
    return tree.value if isinstance(tree, ast.Expr) else tree


@dataclass
class Scope:
    """The names that are certainly assigned, and what the code here may do."""

    names: dict = field(default_factory=dict)
    frozen: frozenset = frozenset()
    on_device: bool = False
    in_loop: bool = False
    returns: str = ""

    def nested(self, **changes):
        return Scope(**{**vars(self), "names": dict(self.names), **changes})


class Generator:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.unused = self.random.sample(AWKWARD, len(AWKWARD))
        self.repeating = random.Random(seed) if seed >= FIRST_REPEATING else None
        self.edgy = seed >= FIRST_EDGY
        self.rich = seed >= FIRST_RICH
        self.kinds = KINDS + ("long", "gaussian", "record", "vector") * self.rich
        self.helpers = []
        self.count = 0
        self.budget = 0

    def name(self):
        self.count += 1
        return self.unused.pop() if self.unused and self.chance(0.7) else f"n{self.count}"

    def chance(self, probability):
        return self.random.random() < probability

    def pick(self, *options):
        return self.random.choice(options)

    def literal(self, kind):
        number = self.random.randint
        if kind == "long":
            return node(f"u64({self.pick(1, 2**32 - 1, 2**64 - 1, number(0, 2**64 - 1))})")
        if kind in ("gaussian", "record"):
            template = "complex(I, F)" if kind == "gaussian" else "Record(vec2i(I, 1), F)"
            return node(template, I=self.literal("int"), F=self.literal("float"))
        return node(
            {
                "int": str(self.pick(0, 1, 2, -1, number(-9, 9), number(-99, 99))),
                "float": str(number(-40, 40) / 4),
                "bool": self.pick("True", "False"),
                "word": f"u32({self.pick(0, 1, 0x9E3779B9, 0xFFFFFFFF, number(0, 2**32 - 1))})",
                "pair": f"({number(-9, 9)}, {number(-9, 9) / 2})",
                "vector": f"vec2i({number(-9, 9)}, {number(-9, 9)})",
            }[kind]
        )

    def leaf(self, kind, scope):
        names = [name for name, each in scope.names.items() if each == kind]
        if names and self.chance(0.7):
            return node("A", A=self.pick(*names))
        if scope.on_device and kind in ("int", "float", "word") and self.chance(0.75):
            return node(f"{kind}s[row, {self.random.randrange(-COLUMNS, COLUMNS)}]")
        return self.literal(kind)

    def templates(self, kind, scope):
        """A kind's first letter, with any digit after it, stands for an operand of that kind."""
        shift, power = self.random.randrange(32), self.pick(0.5, 2.0, 4.0, -2.0)
        divisor, order = (
            self.pick(2, 3, 4, 7, 8, -2, -3, -4),
            self.pick("<", "<=", ">", ">=", "==", "!="),
        )
        options = {
            "int": f"""
                I1 + I2; I1 - I2; I1 - I2; I1 * I2 % 101; -I1; ~int(I1); abs(I1); I1 // {divisor}
                I1 % {divisor}; I1 // (I2 or 5); I1 % (I2 or -5); divmod(I1, I2 or 3)[{shift % 2}]
                min(I1, I2); max(I1, I2, I3); I1 & I2; I1 | I2; I1 ^ I2; I1 >> {shift % 5}
                I1 << (I2 & 3); (I1 % 9 - 4) ** (I2 % 4); (I1 % 20) ** 2; I1 and I2
                I1 or I2; B1 + I1
                int(F1); round(F1); math.floor(F1); math.ceil(F1); int(W1 % 1000); P1[0]; V1.y
                V1[I1 % 4 - 2]; (I1, I2, I3)[I4 % 6 - 3]; sum(k * I1 for k in (1, -2, 3))
                int(clamp(I1, -5, I2 % 9)); len(range(I1 % 9, I2 % 9, I3 % 5 - 2 or 1))
                (lambda u, w=I1: u - w)(I2)""",
            "float": f"""
                F1 + F2; F1 - F2; F1 * {power}; F1 + I1; I1 % 8 * F1; -F1; abs(F1)
                F1 / {power}; I1 / 4
                F1 // {power}; F1 % {power}; min(F1, F2); max(F1, I1); float(I1); P1[-1]
                F1 or F2""",
            "bool": f"""
                I1 {order} I2; I1 {order} I2; F1 {order} F2; I1 {order} F1; I1 <= I2 {order} I3
                I1 < I2 < I3 != I4; bool(W1 {order} W2); not B1; not I1; B1 and B2
                B1 or B2; B1 ^ B2
                B1 & B2; B1 == B2; B1 and B2 or B3; I1 in (I2, 3, -1); I1 not in range(-3, 9, 2)
                P1 == P2; V1 != V2; any(I1 > k for k in (I2, 3)); all([B1, B2]); bool(I1 and F1)""",
            "word": f"""
                W1 + W2; W1 - W2; W1 * W2; W1 * 0x9E3779B9; W1 ^ W2; W1 & W2 | W3; ~W1
                W1 >> {shift}
                W1 << {shift}; W1 << (W2 & 31); W1 // (W2 | 1); W1 % (W2 | 1)
                u32(abs(I1)); min(W1, W2)
                bitcast(int(I1), u32)""",
            "pair": "(I1, F1); (P1[0], F1); (F1, I1)[::-1]; (I1, *P1[1:])",
            "vector": f"""
                vec2i(I1, I2); vec2i(I1); V1 + V2; V1 - int(I1); V1.yx; V1 // {divisor}
                V1 % {divisor}
                abs(V1); -V1""",
        }.get(kind, "")
        if scope.on_device and kind == "int":
            options += "; bump(out_ints, row)" * 2
            options += f"; ints[row, I1 % {2 * COLUMNS} - {COLUMNS}]"
            options += "; out_ints[row, -1]; row"
        options += EDGY.get(kind, "") * self.edgy
        options += f"; {RICH.get(kind, '')}" * self.rich
        letter = kind[0].upper()
        options += f"; {letter}1 if B5 else {letter}2"
        return [each.strip() for each in options.replace("\n", ";").split(";") if each.strip()]

    def expression(self, kind, scope, depth=2):
        if depth <= 0 or self.chance(0.15):
            return self.leaf(kind, scope)
        callable = [each for each in self.helpers if each[2] == kind]
        if callable and self.chance(0.2):
            name, parameters, _ = self.pick(*callable)
            return ast.Call(
                node(name), [self.expression(x, scope, depth - 1) for x in parameters], []
            )
        return self.filled(self.pick(*self.templates(kind, scope)), scope, depth - 1)

    def filled(self, template, scope, depth=2, **given):
        kinds = {kind[0].upper(): kind for kind in self.kinds}
        names = sorted({x.id for x in ast.walk(ast.parse(template)) if isinstance(x, ast.Name)})
        holes = [name for name in names if name[0] in kinds and name[1:].isdigit()]
        parts = {hole: self.expression(kinds[hole[0]], scope, depth) for hole in holes}
        if self.repeating and self.repeating.random() < 0.3:
            parts |= {hole: parts[hole[0] + "1"] for hole in holes if hole[0] + "1" in parts}
        return node(template, **parts, **given)

    def target(self, scope, kind):
        """A name to assign. The caller adds it to the scope once the value is generated."""
        known = [x for x, each in scope.names.items() if each == kind and x not in scope.frozen]
        return self.pick(*known) if known and self.chance(0.65) else self.name()

    def assignment(self, scope):
        kind = self.pick(*self.kinds)
        first, second, letter = self.target(scope, kind), self.target(scope, kind), kind[0].upper()
        options = [f"A = {letter}1"] * 3 + [f"A = C = {letter}1", f"A, C = {letter}1, {letter}2"]
        options.append(f"A, *_, C = {letter}1, I3, {letter}2")
        if first in scope.names:
            symbols = {"int": "+-^", "float": "+-", "bool": "&|^", "word": "+-*^", "vector": "+-"}
            options += [f"A {symbol}= {letter}1" for symbol in symbols.get(kind, "")] * 2
            options += ["A, C = C, A"] * 3 * (second in scope.names)
            options += ["A = (A[0] + I1, A[1])", "A = (int(A[1]), A[0] / 2)"] * (kind == "pair")
            options += ["C = A - (A := I1) + A"] * (kind == "int")
        if kind == "float":
            options.append("A = I1")
        template = self.pick(*options)
        statement = self.filled(template, scope, A=first, C=second)
        scope.names |= {first: kind} | ({second: kind} if "C" in template else {})
        return [statement]

    def change(self, scope):
        """Most have a copy of their own. The compiler has to refuse the others where it matters."""
        names = [x for x, kind in scope.names.items() if kind in CHANGES and x not in scope.frozen]
        if not names:
            return self.assignment(scope)
        name = self.pick(*names)
        copied = [node("A = copy.deepcopy(A)", A=name)] * self.chance(0.7)
        return [*copied, self.filled(self.pick(*CHANGES[scope.names[name]]), scope, 1, A=name)]

    def block(self, scope, depth, size=3):
        body = []
        for _ in range(self.random.randint(1, size)):
            self.budget -= 1
            body += self.statement(scope, depth if self.budget > 0 else 0)
        return body

    def statement(self, scope, depth):
        options = [self.assignment] * 4 + [self.change] * 3 * self.rich
        if depth:
            options += [
                lambda scope, make=make: make(scope, depth - 1) for make in (self.branch, self.loop)
            ] * 2
        if scope.in_loop or scope.returns or scope.on_device:
            options += [self.jump] * (1 + scope.in_loop)
        if scope.on_device:
            options += [self.store, self.scratch, self.closure]
        return self.pick(*options)(scope)

    def jump(self, scope):
        jumps = ["break", "continue"] * scope.in_loop
        jumps += [f"return {scope.returns[0].upper()}1"] if scope.returns else []
        if not jumps:
            return [ast.If(self.filled("I1 % 7 == 3", scope), [ast.Continue()], [])]
        before = self.assignment(scope.nested()) if self.chance(0.3) else []
        return [
            ast.If(
                self.expression("bool", scope),
                [*before, self.filled(self.pick(*jumps), scope, 1)],
                [],
            )
        ]

    def branch(self, scope, depth):
        test = self.expression(self.pick("bool", "bool", "int"), scope)
        arms = [scope.nested(), scope.nested()]
        bodies = [
            self.block(arms[0], depth),
            self.block(arms[1], depth) if self.chance(0.6) else [],
        ]
        if self.chance(0.4):
            name, kind = self.name(), self.pick(*self.kinds)
            for arm, body in zip(arms, bodies, strict=True):
                body.append(node("A = X", A=name, X=self.expression(kind, arm, 1)))
            scope.names[name] = kind
        return [ast.If(test, *bodies)]

    def loop(self, scope, depth):
        inner, name, before = scope.nested(in_loop=True), self.target(scope, "int"), []
        if self.chance(0.25):
            name = self.name()
            scope.names[name] = inner.names[name] = "int"
            inner.frozen |= {name}
            before = [node("A = 0", A=name)]
            loop = self.filled(
                self.pick("while A < 3: A += 1", "while A < 4 and B1: A += 1"), inner, 1, A=name
            )
        else:
            head = self.pick(
                "A in range(I1 % 5)",
                "A in range(3)",
                "A in range(I1 % 7 - 3, I2 % 7 - 3, I3 % 5 - 2 or 3)",
                "A in range(I1 % 6, -2, -2)",
                "A in reversed(range(I1 % 4))",
                "A in unroll(range(3))",
                "A in (I1, I2)",
                "A, _ in zip((I1, 4, I2), range(5))",
                "_, A in enumerate(range(I1 % 3, 4))",
            )
            loop = self.filled(f"for {head}: pass", scope, 1, A=name)
            inner.names[name] = "int"
        loop.body += self.block(inner, depth)
        if self.chance(0.3):
            loop.orelse = self.block(scope.nested(), 0, 2)
        return [*before, loop]

    def store(self, scope):
        slot = f"out_ints[row, I1 % {OUTPUTS}]"
        swap = "out_ints[row, 0], out_ints[row, -1] = out_ints[row, -1], I1 + out_ints[row, 0]"
        return [self.filled(self.pick(f"{slot} = I2", f"{slot} += I2", swap), scope, 1)]

    def scratch(self, scope):
        array, result = self.name(), self.name()
        lines = ["A = local(i32, 3)", "A[I1 % 3] += I2", "A[-1] -= I1", "C = int(A[I1 % 6 - 3])"]
        statements = [self.filled(line, scope, 1, A=array, C=result) for line in lines]
        scope.names[result] = "int"
        return statements

    def closure(self, scope):
        """A nested function, called after the names that it captures may have changed."""
        name, parameters, kind, definition = self.function(
            scope.nested(frozen=frozenset(scope.names)), 0
        )
        between, result = self.assignment(scope), self.name()
        call = ast.Call(node(name), [self.expression(each, scope, 1) for each in parameters], [])
        scope.names[result] = kind
        return [definition, *between, node("A = X", A=result, X=call)]

    def function(self, around, depth):
        name, kind = self.name(), self.pick(*self.kinds)
        parameters = {self.name(): self.pick(*self.kinds) for _ in range(self.random.randint(1, 3))}
        scope = around.nested(returns=kind, in_loop=False)
        scope.names |= parameters
        annotated = [
            f"{x}: {y}" if y in ("int", "float") and self.chance(0.4) else x
            for x, y in parameters.items()
        ]
        definition = node(f"def {name}({', '.join(annotated)}): pass")
        definition.body = [*self.block(scope, depth), ast.Return(self.expression(kind, scope))]
        return name, list(parameters.values()), kind, definition

    def module(self):
        body = ast.parse(HEADER + EDGY_HEADER * self.edgy + RICH_HEADER * self.rich).body
        for _ in range(self.random.randint(0, 2)):
            self.budget = 5
            *helper, definition = self.function(Scope(), 2)
            self.helpers.append(helper)
            body.append(definition)
        kernel, scope = node(SIGNATURE), Scope({"count": "int", "scale": "float"})
        self.budget = 3
        kernel.body = self.block(scope, 1)
        scope = scope.nested(on_device=True, frozen=frozenset(scope.names))
        loop = node("for row in threads(len(ints)): pass")
        self.budget = 14
        loop.body = [each for _ in range(3) for each in self.block(scope, 3)]
        for position, (name, kind) in enumerate(scope.names.items()):
            array, shown = SHOWN.get(kind, ("ints", "A"))
            loop.body.append(
                node(f"out_{array}[row, {position % (OUTPUTS - 1)}] += {shown}", A=name)
            )
        kernel.body.append(loop)
        return ast.Module([*body, kernel], [])


def generate(seed):
    return Generator(seed).module()
