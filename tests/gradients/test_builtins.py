"""The derivative of every built-in on floats, against PyTorch in float64."""

import math

import numpy as np
import pytest
import torch

import pywgsl
from pywgsl.language import primitive
from pywgsl.stdlib import slopes

_split = str.split
_SAME = "sqrt exp exp2 expm1 log log2 log10 log1p sin cos tan sinh cosh tanh"
_INVERSE = "arcsin arccos arctan arcsinh arctanh"
UNARY = [f"np.{name}(a)" for name in f"{_SAME} {_INVERSE}".split()] + ["np.arccosh(a + 1)"]
REAL = UNARY + _split("""
    a*b-c/a  a**b  2.0**a  a**2.5  a**-3  (a*9)%b  (a*9)//b  -a  abs(a-b)  min(a,b)  max(a,b,c)
    np.degrees(a)  np.radians(a)  np.cbrt(a)  np.fabs(a-b)  np.floor(a*9)*b  np.sign(a)*b
    np.minimum(a,b)  np.maximum(a,b)  np.fmin(a,b)  np.fmax(a,b)  np.logaddexp(a,b)
    np.hypot(a,b)  np.arctan2(a-b,b-c)  np.copysign(a,b-c)  np.clip(a,b*0.5,c+0.5)  math.erf(a)
    math.erfc(a)  math.lgamma(a*9)  math.lgamma(-a-1)  math.gamma(a*3)  math.fmod(a*9,b)
    math.remainder(a*9,b)  math.ldexp(a,3)  math.frexp(a)[0]  math.modf(a*9)[0]
    math.fsum((a,b*c,-a*a))  math.log(a,b+1)  math.nextafter(a,b)  clamp(a,b*0.5,c+0.5)
    saturate(a*2)  mix(a,b,c)  fma(a,b,c)  fract(a*9)  step(a,b)*c  smoothstep(b-1,c+1,a)
    inverse_sqrt(a)  select(a,b,a<c)
""")
VECTORS = _split("""
    a*b/c  a*b.x  b.y/a  np.exp(a)*np.sin(b)  a**b  abs(a-b)  np.minimum(a,b)  mix(a,b,c)
    dot(a,b)  cross(a,b)  length(a)  distance(a,b)  normalize(a)  reflect(a,b)  a.sum()  a.max()
    refract(normalize(a),normalize(b),c.x)  face_forward(a,b,c-a)  np.outer(a,b)  a[::-1]
    np.where(a<b,a,c)  np.linalg.norm(a,3)  a[int(c.x*3)]  clamp(a,b*0.5,c+0.5)
""")
MATRICES = _split("""
    a@b  a@b[0]  b[1]@a  a*b  a*b[0,1]-c  a.T@a  a[:,1]  np.trace(a)  np.linalg.det(a)
    a[int(c[0,0]*2)]  np.linalg.inv(a+np.eye(len(a))*2)
    np.linalg.solve(a+np.eye(len(a))*2,b[0])  np.linalg.norm(a)
""")
COMPLEX = UNARY + _split("""
    a*b-c/a  a**b  a**3  -a  a*b.real  a/b.imag  abs(a)  np.angle(a)  a.conjugate()*b
    np.sign(a)  complex(a.imag,b.real)  cmath.rect(a.real,b.imag)
    cmath.rect(a.real,b.imag-b.imag*1)
""")
DECOMPOSITIONS = [
    "np.linalg.svd(a).S",
    "np.linalg.svd(a).U ** 2",
    "np.linalg.svd(a).Vh ** 2",
    "polar(a)[0]",
    "polar(a)[1]",
    'polar(a, "left")[1]',
    "np.linalg.eigh(a @ a.T).eigenvalues",
    "np.linalg.eigh(a @ a.T + np.eye(len(a)) * a[0, 0]).eigenvectors ** 2",
]


def _polar(a, side="right"):
    u, s, vh = torch.linalg.svd(a, full_matrices=False)
    axes = vh if side == "right" else u.T
    return u @ vh, axes.T @ torch.diag(s) @ axes


def _refract(i, n, r):
    k = 1 - r * r * (1 - (n @ i) ** 2)
    return r * i - (r * (n @ i) + k.sqrt()) * n


def _smoothstep(low, high, x):
    t = ((x - low) / (high - low)).clamp(0, 1)
    return t * t * (3 - 2 * t)


class _Library:
    """PyTorch's functions, under NumPy's names too."""

    def __init__(self, **own):
        vars(self).update(own)

    def __getattr__(self, name):
        return getattr(torch, name)


_LIBRARY = _Library(
    degrees=torch.rad2deg,
    radians=torch.deg2rad,
    cbrt=lambda x: x ** (1 / 3),
    fabs=abs,
    sign=torch.sgn,
    gamma=lambda x: x.lgamma().exp(),
    remainder=lambda a, b: a - b * (a / b).round(),
    ldexp=lambda x, n: x * 2**n,
    frexp=lambda x: (x * 2.0 ** -math.frexp(x.item())[1],),
    modf=lambda x: (x.frac(),),
    fsum=sum,
    log=lambda x, base=None: x.log() if base is None else x.log() / base.log(),
    nextafter=lambda a, b: a,
    eye=lambda n: torch.eye(n, dtype=torch.float64),
    rect=lambda r, phi: torch.complex(r * phi.cos(), r * phi.sin()),
)
IN_TORCH = {
    **dict.fromkeys(("np", "math", "cmath"), _LIBRARY),
    **{"clamp": torch.clamp, "complex": torch.complex, "dot": torch.dot, "polar": _polar},
    **{"cross": torch.linalg.cross, "length": torch.linalg.norm, "inverse_sqrt": torch.rsqrt},
    **{"refract": _refract, "smoothstep": _smoothstep, "mix": torch.lerp, "fract": torch.frac},
    "saturate": lambda x: x.clamp(0, 1),
    "fma": lambda a, b, c: a * b + c,
    "step": lambda edge, x: (edge <= x).double(),
    "select": lambda no, yes, test: yes if test else no,
    "distance": lambda a, b: (a - b).norm(),
    "normalize": lambda a: a / a.norm(),
    "reflect": lambda i, n: i - 2 * (n @ i) * n,
    "face_forward": lambda n, i, r: n if i @ r < 0 else -n,
}


def in_torch(text):
    for old, new in {".x": "[0]", ".y": "[1]", "[::-1]": ".flip(0)", "conjugate": "conj"}.items():
        text = text.replace(old, new)
    return eval(f"lambda a, b, c: {text.replace('(a*9)//b', '(a*9/b).floor()')}", IN_TORCH)


def check(module, texts, element, shape, second=True):
    """Several expressions go into one kernel, whose results are checked one by one."""
    random = np.random.default_rng(5)
    dtype = torch.complex128 if element == "complex" else torch.float64

    def drawn(shape, dtype, low=-1.0):
        pair = torch.tensor(random.uniform(low, 0.9, (*shape, 2)).astype(np.float32)).double()
        return torch.view_as_complex(pair) if dtype.is_complex else pair[..., 0]

    def narrow(x):
        return x.resolve_conj().numpy().astype(np.complex64 if x.is_complex() else np.float32)

    x, tangent = drawn((3, *shape), dtype, 0.1), drawn((3, *shape), dtype)
    functions = [lambda x, text=each: in_torch(text)(*x) for each in texts]
    results = [each(x) for each in functions]
    cotangents = [drawn((1, *each.shape), each.dtype) for each in results]

    def kind(result):
        if result.ndim:
            return f"{('vec', 'mat')[result.ndim - 1]}{'x'.join(map(str, result.shape))}f"
        return "complex" if result.is_complex() else "f32"

    # Each has a copy of the arguments, and so a gradient of its own.
    lines = [
        f"a, b, c = x[{k}, 0], x[{k}, 1], x[{k}, 2]; outs[{k}][i] = {text}"
        for k, text in enumerate(texts)
    ]
    source = f"""
        import cmath

        @kernel
        def f(x: Array2D[{element}]):
            outs = ({"".join(f"empty(1, {kind(each)}), " for each in results)})
            for i in threads(1):
                {"; ".join(lines)}
            return outs

        @kernel
        def gradient(x: Array2D[{element}], cotangents):
            return vjp(f, x)[1](cotangents)[0]
    """
    made, seeds = module(source), tuple(map(narrow, cotangents))
    many, along = (np.stack([narrow(each)] * len(texts)) for each in (x, tangent))
    found = [made.gradient(many, seeds), pywgsl.jvp(made.f, (many,), (along,))[1]]
    if second:
        found.append(pywgsl.vjp(made.gradient, many, seeds)[1](along)[0])
    for k, (text, function) in enumerate(zip(texts, functions, strict=True)):

        def pulled(x, function=function, k=k):
            return torch.func.vjp(function, x)[1](cotangents[k][0])[0]

        wanted = [pulled(x), torch.func.jvp(function, (x,), (tangent,))[1][None]]
        wanted += [torch.func.vjp(pulled, x)[1](tangent)[0]] if second else []
        for order, actual, values in zip(("vjp", "jvp", "second"), found, wanted, strict=False):
            scale = max(values.abs().max().item(), 1)
            np.testing.assert_allclose(
                actual[k], narrow(values), 0, 3e-4 * scale, False, f"{order} of {text}"
            )


def groups(texts, size):
    return [pytest.param(texts[k : k + size], id=texts[k]) for k in range(0, len(texts), size)]


@pytest.mark.parametrize("texts", groups(REAL, 12))
def test_numbers(module, texts):
    check(module, texts, "f32", ())


@pytest.mark.parametrize("texts", groups(VECTORS, 12))
def test_vectors(module, texts):
    check(module, texts, "vec3f", (3,))


@pytest.mark.slow
@pytest.mark.parametrize("size", [2, 3, 4])
def test_matrices(module, size):
    check(module, MATRICES, f"mat{size}x{size}f", (size, size), second=size == 2)


@pytest.mark.slow
@pytest.mark.parametrize("shape", [(2, 2), (3, 3), (3, 2), (2, 3)])
def test_decompositions(module, shape):
    texts = DECOMPOSITIONS
    if shape[0] != shape[1]:  # PyTorch has no derivative for the vectors that fill up a basis
        texts = [x.replace("svd(a)", "svd(a, full_matrices=False)") for x in texts[:-2]]
    check(module, texts, "mat{}x{}f".format(*shape), shape, second=shape == (2, 2))


@pytest.mark.slow
@pytest.mark.parametrize("texts", groups(COMPLEX, 12))
def test_complex_numbers(module, texts):
    check(module, texts, "complex", ())


def test_decompositions_where_values_repeat():
    def energy(m: pywgsl.mat3x3f):
        total = 0.0
        for _ in pywgsl.threads(1):
            total += pywgsl.polar(m)[0][0, 1] + np.linalg.svd(m).S.sum()
            total += np.linalg.eigvalsh(m).sum()
        return total

    wanted = [[2, 0.5, 0], [-0.5, 2, 0], [0, 0, 2]]
    np.testing.assert_allclose(pywgsl.grad(energy)(np.eye(3)).numpy(), wanted, atol=1e-6)


def test_every_built_in_from_floats_to_floats_has_a_rule():
    def takes_floats(each):
        kinds = {*each.parameters, each.result}
        floats = {"f32", "complex", "vec3f"} | ({"T", "S"} if primitive.F32 in each.over else set())
        return each.result in floats and floats & set(each.parameters) and kinds

    known = {*slopes.ELEMENTWISE, *slopes.OTHERS}
    missing = {x.name for x in primitive.PRIMITIVES.values() if takes_floats(x) and x not in known}
    assert missing == {"clip", "plain_atan2", "positive_power"}  # which only other built-ins use
