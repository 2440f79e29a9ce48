"""`torch.compile(model, backend="pywgsl")`, against PyTorch eager."""

import copy
import math

import pytest
import torch
from torch import nn

import pywgsl
import pywgsl.torch
from pywgsl.runtime.commands import Capture, Transferred
from pywgsl.torch import _progress

from ..support import python
from . import models
from .models import Function, assert_close
from .test_models import made


@pytest.fixture(autouse=True)
def inference():
    torch.compiler.reset()
    with torch.no_grad():
        yield


def compiled(model, **options):
    return torch.compile(model, backend="pywgsl", **{"fullgraph": True} | options)


def transfers(action):
    """Whether each goes up."""
    with Capture() as capture:
        action()
    return [each.upward for each in capture.commands if isinstance(each, Transferred)]


@pytest.mark.parametrize("family", [models.flow, pytest.param(models.bert, marks=pytest.mark.slow)])
def test_a_model_is_one_program(family):
    model, inputs = made(family)
    fast = compiled(model)
    assert_close(fast(*inputs), model(*inputs))
    assert transfers(lambda: fast(*inputs)) == [True, True, False]


@pytest.mark.slow
@pytest.mark.filterwarnings("error:pywgsl")
@pytest.mark.parametrize("norm_first", [False, True])
def test_pytorchs_own_transformer_layer(norm_first):
    options = {"activation": "gelu" if norm_first else "relu", "norm_first": norm_first}
    model = nn.TransformerEncoderLayer(8, 2, 12, batch_first=True, **options).eval()
    x, padding = torch.randn(2, 3, 8), torch.tensor([[False] * 3, [False, False, True]])
    given = {"src_key_padding_mask": padding} if norm_first else {}
    assert_close(compiled(model)(x, **given), model(x, **given))


def test_free_sizes():
    model = nn.Sequential(nn.Linear(4, 9), Function(lambda x: (x.flatten(0, 1), x.shape[1] * 2)))
    fast = compiled(model, dynamic=True)
    fast(torch.randn(2, 3, 4))
    with torch.compiler.set_stance("fail_on_recompile"):
        (found, count), (wanted, _) = fast(x := torch.randn(5, 70, 4)), model(x)
    assert_close(found, wanted)
    assert count == 140


def test_weights_that_change_go_up_again():
    model, x = (
        models.settled(nn.Sequential(nn.Conv1d(2, 8, 1), nn.BatchNorm1d(8))),
        torch.randn(1, 2, 3),
    )
    fast, other = compiled(model), models.settled(copy.deepcopy(model))

    def step():
        with torch.enable_grad():
            model(x).sum().backward()
        torch.optim.Adam(model.parameters(), 0.1, fused=True).step()

    def through_data():
        model[0].bias.data += 1
        pywgsl.torch.refresh(model)

    for change in (
        lambda: None,
        lambda: model.load_state_dict(other.state_dict()),
        lambda: model[1].running_mean.add_(1),
        lambda: setattr(model[0].weight, "data", torch.randn(8, 2, 1)),
        step,
        through_data,
    ):
        change()
        assert_close(fast(x), model(x))
        assert_close(compiled(other)(x), other(x))  # which has the same graph
        assert transfers(lambda: fast(x)) == [True, False]


def test_inputs_that_change_and_views_of_them():
    def function(x, y):
        x.add_(1)
        z = (y * 2).T
        return x[1:], y.T, z, z[0]

    given, wanted = ([torch.arange(3.0), torch.ones(2, 3)] for _ in range(2))
    found, right = compiled(function)(*given), function(*wanted)
    for results in (found, right):
        for each in results:
            each.mul_(3)
    torch.testing.assert_close([*found, *given], [*right, *wanted], check_stride=True)


def test_what_is_missing_runs_in_pytorch_with_one_warning():
    def function(x):
        y = x.exp() + 1
        values = torch.linalg.eigvalsh(y @ y.T)
        return values.digamma() * 2 + y[0], torch.nonzero(y > 2).sum(0) + 1

    fast = compiled(function)
    with pytest.warns(
        RuntimeWarning, match=r"no rule for aten\._linalg_eigh.*aten\.digamma"
    ) as caught:
        fast(torch.randn(3, 3))
        found = fast(x := torch.randn(3, 3))
    assert sum("pywgsl" in str(each.message) for each in caught) == 1
    torch.testing.assert_close(found, function(x), atol=1e-3, rtol=1e-3)


def test_a_graph_that_needs_gradients_runs_in_pytorch():
    model, x = nn.Linear(2, 1), torch.ones(3, 2)
    with torch.enable_grad(), pytest.warns(RuntimeWarning, match="needs gradients"):
        compiled(model)(x).sum().backward()
    assert model.weight.grad.tolist() == [[3, 3]]


@pytest.mark.parametrize("given", [{"mode": "reduce-overhead"}, {"options": {"trace": True}}])
def test_inductors_settings_are_ignored(given):
    with pytest.warns(RuntimeWarning, match=f"ignores `{next(iter(given))}="):
        assert compiled(torch.relu, **given)(torch.tensor([-1, 2])).tolist() == [0, 2]


def test_halves_and_inference_mode():
    model, x = nn.Sequential(nn.Linear(4, 8), nn.Softmax(1)).half(), torch.randn(3, 4).half()
    with torch.inference_mode():
        torch.testing.assert_close(compiled(model)(x), model(x), atol=2e-3, rtol=2e-3)


def test_a_long_compile_shows_progress(monkeypatch, capsys):
    monkeypatch.setattr(_progress, "PATIENCE", 0.01)
    compiled(nn.Linear(3, 5))(torch.ones(2, 3))
    assert "pywgsl: compiling forward for " in capsys.readouterr().err


@pytest.mark.slow
def test_it_needs_no_import():
    script = (
        "import torch; print(torch.compile(torch.relu, backend='pywgsl')(torch.tensor([-1, 2])))"
    )
    result = python("-c", script)
    assert result.stdout == "tensor([0, 2])\n", result.stderr


def test_a_view_as_another_dtype_keeps_the_bits():
    function, x = lambda x: (x * 2).view(torch.int32) + 1, torch.randn(3)
    with pytest.warns(RuntimeWarning, match=r"aten\.view\.dtype"):
        assert torch.equal(compiled(function)(x), function(x))


@pytest.mark.filterwarnings("ignore:pywgsl has no rule")
@pytest.mark.parametrize(
    "function",
    [
        lambda x: (x * 2)[:, :6].as_strided((2, 2), (9, 1)) + 1,
        lambda x: ((y := x * 1e6).half(), x.digamma() + y),
        lambda x: torch.cond(x.sum() > 0, torch.neg, torch.exp, (x,)) + 1,
    ],
    ids=["strides", "cast", "cond"],
)
def test_what_passes_through_pytorch(function):
    x = torch.rand(3, 9) + 1
    torch.testing.assert_close(compiled(function)(x), function(x))


@pytest.mark.filterwarnings("error:pywgsl has no rule")
def test_numbers_that_change_cut_no_program():
    def function(x, scale):
        return (x + 1)[:, : int(math.sqrt(x.shape[1]))] * scale, x < 1e300

    fast = compiled(function, dynamic=True)
    for args in (torch.randn(3, 4), 0.5), (torch.randn(2, 10), 0.7):
        torch.testing.assert_close(fast(*args), function(*args))
    assert transfers(lambda: fast(*args)).count(False) == 2


@pywgsl.kernel
def with_count(x):
    out = pywgsl.empty_like(x)
    for i in pywgsl.threads(len(x)):
        out[i] = x[i] + 1
    return out, len(x)


def test_a_number_that_a_kernel_returns_follows_the_sizes():
    fast = compiled(lambda x: torch.mul(*with_count(x)))
    for n in 2, 3, 4:
        assert fast(torch.zeros(n)).tolist() == [n] * n
