"""Runs the self-test's random loops in each form: tuned, tuned for a browser, and plain."""

import itertools
import math

import pywgsl
from pywgsl.ir.target import Target
from pywgsl.selftest.loops import Case, Writer

from .forms import FORMS, in_form


def source_of(seed):
    return Writer(seed).source()


def check(seed, devices, folder):
    """Returns how many iterations were compared, and the tuned WGSL for a browser."""
    case, gpus = Case(seed, folder), [each for each in devices if each != "sim"]
    for shape, expected in case.expected():
        for device, form in itertools.product(gpus, FORMS):
            with pywgsl.use_device(device), in_form(form):
                for compiled in itertools.chain(*case.kernel._programs.values()):
                    for launcher in compiled.launchers.values():
                        launcher._placed.clear()
                case.compare(shape, expected, f"seed {seed}, {form} on {device}")
    example = [*case.views(case.bases, case.shapes[-1]), case.scalar]
    wgsl = case.kernel._example(Target(tuned=True), example).wgsl
    return sum(map(math.prod, case.shapes)), wgsl
