"""`@autotune`: tries a kernel's `Const` parameters on copies of its arguments."""

from __future__ import annotations

import contextlib
import copy
import functools
import inspect
import itertools
import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from ..caches import remember
from ..errors import DeviceError
from ..frontend.guards import Guards
from ..frontend.values import map_leaves
from ..ir.target import Target
from ..jit.host_arrays import device_of, uploaded
from ..jit.inspection import Inspectable
from ..jit.kernel import Kernel
from ..jit.parameters import Constant, Gathered
from ..runtime.array import DeviceArray
from ..runtime.commands import Called, Capture, Command, Copy, Dispatch, Work, captures
from ..runtime.contexts import setting
from ..runtime.device import Driver, is_portable
from ..runtime.memory import Allocation
from ..runtime.selection import is_checked, synchronize, use_device
from ..runtime.tensors import untraced
from .timing import profile

MAX_CHOICES = 1024
TRIALS = 5
Config = dict[str, Any]


class Autotuned(Inspectable):
    """What `@autotune` gives. Call it like the kernel, without the parameters that it tunes."""

    __module__ = "pywgsl"

    def __init__(self, kernel: Kernel, configs: Sequence[Config]) -> None:
        functools.update_wrapper(self, kernel, updated=())
        self.kernel, self.configs = kernel, list(configs)
        self.best: Config | None = None
        """The choice that the latest call used."""
        self.timings: list[tuple[Config, float | Exception]] = []
        """Of the latest tuning: each choice with its seconds, or with why it could not run."""
        self._rankings: dict[Any, list[int]] = {}
        self._unbound = self

    def __repr__(self) -> str:
        return f"<autotuned {self.kernel.__qualname__}>"

    def __get__(self, instance: object, owner: type | None = None) -> Autotuned:
        if instance is None:
            return self
        bound = Autotuned(self.kernel.__get__(instance), self.configs)
        bound.best, bound.timings = self.best, self.timings
        bound._rankings, bound._unbound = self._rankings, self
        return bound

    def __reduce__(self) -> tuple[Any, ...]:
        return Autotuned, (self.kernel, self.configs)

    def _inside_kernel(self, *call: Any) -> Any:
        return self.specialize()._inside_kernel(*call)

    @functools.cached_property
    def _variants(self) -> list[Kernel]:
        parameters = dict(self.kernel._interface.parameters)
        for name in self.configs[0]:
            if not isinstance(parameters.get(name), Constant):
                raise TypeError(
                    f"`{self.kernel.__name__}` has no `Const` parameter called {name!r} to tune"
                )
        return [self.kernel.specialize(**config) for config in self.configs]

    def specialize(self, /, **choices: Any) -> Kernel:
        """The kernel with the latest choice, or else the first, and then with `choices`."""
        return self.kernel.specialize(**(self.best or self.configs[0]) | choices)

    def _example(self, target: Target) -> Any:
        return self.specialize()._example(target)

    def _example_call(self) -> Any:
        return self.specialize()._example_call()

    def __call__(self, *args: Any, **keywords: Any) -> Any:
        """Run the kernel, after trying each choice if these arguments are of a new kind."""
        if not keywords.keys().isdisjoint(self.configs[0]):
            fixed = {name: keywords.pop(name) for name in self.configs[0] if name in keywords}
            return self.specialize(**fixed)(*args, **keywords)
        interface = self._variants[0]._interface
        arguments, call = interface.take(interface.bind(*args, **keywords))
        state = Gathered({})
        if not call.arrays:  # then the arrays that it captures say where it runs
            with contextlib.suppress(Exception):
                self._variants[0]._with_captured(arguments, state := copy.deepcopy(call))
        device = device_of(call.arrays or state.arrays)
        key = device, is_portable.get(), arguments, _sizes(call)
        if key not in self._rankings:
            bound = interface.free.bind(*args, **keywords)
            bound.apply_defaults()
            remember(self._rankings, key, untraced(self._ranked)(key, call, bound), MAX_CHOICES)
        # The fastest may not take these very sizes, and then the next one has its turn.
        refusals = []
        for choice in self._rankings[key]:
            self.best = self._unbound.best = self.configs[choice]
            with _Attempt() as attempt:
                return self._variants[choice](*args, **keywords)
            refusals.append(attempt.refusal)
        raise refusals[0]

    def _ranked(self, key: Any, call: Gathered, bound: inspect.BoundArguments) -> list[int]:
        from ..jit import launch
        from ..jit.cache.programs import Shelf  # which brings the compiler in

        device, results, guards = key[0], list[float | Exception](), Guards()
        where = (
            device.name,
            device.backend,
            sorted(device.features),
            is_checked.get(),
            launch.OPTIMIZE,
        )
        shelf = Shelf(self.kernel, self.configs, where, key[1:])
        if found := shelf.find():
            results = [x if isinstance(x, float) else _error(*x) for x in found[0]]
        else:
            synchronize()  # so that an error of earlier work is not taken for a trial's
            with setting(captures, ()), use_device(device):
                for variant in self._variants:
                    with _Attempt(strict=True, guards=guards) as attempt:
                        results.append(_time(variant, device, call, bound))
                        continue
                    results.append(attempt.refusal)
            if any(isinstance(each, float) for each in results):
                shelf.keep(
                    [x if isinstance(x, float) else (type(x), str(x)) for x in results], guards
                )
        self.timings = self._unbound.timings = list(zip(self.configs, results, strict=True))
        times = [math.inf if isinstance(each, Exception) else each for each in results]
        return sorted(range(len(times)), key=times.__getitem__)


class _Attempt(Capture):
    """Catches an error that comes before any launch: the choice does not suit the call."""

    refusal: Exception

    def before(self, device: Driver, work: Work) -> None:
        """What a browser could not run is ruled out, if the call is being recorded for one."""
        for limit, amount, unit in (
            work.shader.needs if self.strict and isinstance(work, Dispatch) else ()
        ):
            if amount > device.limits[limit]:
                raise DeviceError(f"{amount:,} {unit} are over WebGPU's default {limit}")

    def __init__(self, strict: bool = False, guards: Guards | None = None) -> None:
        """`guards` gains what the kernels that are called have read."""
        self.strict, self.launched, self.guards = strict, False, guards

    def add(self, command: Command) -> None:
        self.launched |= isinstance(command, Dispatch)
        if isinstance(command, Called) and self.guards is not None:
            self.guards.include(getattr(command.still_valid, "guards", self.guards))

    def __exit__(self, *failure: Any) -> bool:
        super().__exit__()
        if not isinstance(failure[1], Exception) or self.launched:
            return False
        self.refusal = failure[1]
        return True


def _error(cls: type[Exception], text: str) -> Exception:
    """Why a choice could not run in an earlier process."""
    with contextlib.suppress(TypeError):
        if issubclass(cls, Exception):
            return cls(text)
    return RuntimeError(text)


def _sizes(call: Gathered) -> tuple[Any, ...]:
    """Calls are alike if their arrays' axes, and their ints, round to the same powers of two."""
    arrays = [
        (each.element, *((length - 1).bit_length() for length in each.array.shape))
        for each in call.arrays
    ]
    return *arrays, *(abs(each).bit_length() for each in call.inputs if type(each) is int)


def _time(variant: Kernel, device: Driver, call: Gathered, bound: inspect.BoundArguments) -> float:
    """The least time of several runs, each on fresh copies, since a run may change its input."""
    best = float("inf")
    for trial in range(TRIALS):
        fresh = functools.partial(map_leaves, name="", change=_copier(device, call))
        given, named = fresh(bound.args), {name: fresh(each) for name, each in bound.kwargs.items()}
        signature, state = variant._interface.take(variant._interface.bind(*given, **named))
        compiled, count = variant._with_captured(signature, state), len(call.arrays)
        written = itertools.compress(state.arrays[count:], compiled.written[count:])
        saved = {x.array._memory: device.duplicate(x.array._memory) for x in written}
        try:
            with profile() as measured:
                variant(*given, **named)
        finally:  # captured arrays cannot be replaced with copies, so they are put back
            for memory, before in saved.items():
                device.queue(Copy((before, memory), 0, 0, memory.size))
        best = min(best, sum(entry.seconds for entry in measured.entries))
        if trial and best > 0.1:  # the first also compiles
            break
    return best


def _copier(device: Driver, call: Gathered) -> Callable[[Any, str], Any]:
    """A function that gives a stand-in for each of the call's arrays. Views stay views."""
    memories: dict[Allocation, Allocation] = {}
    arrays = uploaded(device, call.arrays, [True] * len(call.arrays), [False] * len(call.arrays))
    copies = {id(each.given): array for each, array in zip(call.arrays, arrays, strict=True)}
    for array in (each.array for each in call.arrays if isinstance(each.array, DeviceArray)):
        if (old := array._memory) not in memories:
            memories[old] = device.duplicate(old)
        view = array.shape, array.strides, array.offset, array.dtype
        copies[id(array)] = DeviceArray(memories[old], *view)
    return lambda leaf, _: copies.get(id(leaf), leaf)


def autotune(
    configs: Iterable[Mapping[str, Any]] = ({},), /, **values: Iterable[Any]
) -> Callable[[Kernel], Autotuned]:
    """Choose a kernel's `Const` parameters by timing them. It goes above `@kernel`.

        @autotune(size=(64, 128, 256), rows=(1, 4))
        @kernel
        def blur(x: Array2D[f32], out: Array2D[f32], size: Const[int], rows: Const[int]): ...

    Every combination of `values` is tried, with each dict of `configs` if that is given. The choice
    is kept for calls on the same device with arrays of about the same sizes.
    """
    if callable(configs):
        raise TypeError("@autotune needs the values to try: write `@autotune(size=(64, 256))`")
    for name, listed in values.items():
        if isinstance(listed, str) or not isinstance(listed, Iterable):
            raise TypeError(f"give a tuple of values for `{name}`, not {listed!r}")
    products = [
        dict(zip(values, each, strict=True)) for each in itertools.product(*values.values())
    ]
    choices = [dict(config) | more for config in configs for more in products]
    if not choices or not choices[0] or any(each.keys() != choices[0].keys() for each in choices):
        raise ValueError("@autotune needs at least one choice, and the same parameters in each")

    def decorate(kernel: Kernel) -> Autotuned:
        if not isinstance(kernel, Kernel):
            raise TypeError("@autotune goes above @kernel")
        return Autotuned(kernel, choices)

    return decorate
