"""The error and gamma functions, written in the language."""

from __future__ import annotations

import math

import numpy as np

from ..language.primitive import implements

# A least-squares fit of lgamma(2 + t) / t for |t| <= 1/2. Highest power first, here and below.
LOG_GAMMA_FIT = (
    0.000597870559,
    -0.00131241277,
    0.00286677317,
    -0.00736647778,
    0.0205831396,
    -0.0673532605,
    0.322466971,
    0.422784343,
)
# And of log(erfc(x) / t) + x² for 0 <= x <= 10.5, in powers of t - 1/2, where t = 2 / (2 + x).
ERFC_FIT = (
    0.148789396,
    -0.0322887241,
    -0.262097055,
    0.108985541,
    0.279241924,
    -0.157664417,
    -0.37505748,
    0.189366301,
    1.34528539,
    -0.671794062,
)


@implements("T -> T", math.erfc, ranks=(0,))
def erfc(x: float) -> float:
    t = 2.0 / (2.0 + abs(x))
    fit = 0.0
    for coefficient in ERFC_FIT:
        fit = fit * (t - 0.5) + coefficient
    tail = t * math.exp(fit - x * x)
    return 2.0 - tail if x < 0.0 else tail


@implements("T -> T", math.erf, ranks=(0,))
def erf(x: float) -> float:
    if abs(x) > 0.5:
        return math.copysign(1.0 - erfc(abs(x)), x)
    q = x * x
    series = 1.0 - q * (1 / 3 - q * (1 / 10 - q * (1 / 42 - q * (1 / 216 - q * (1 / 1320)))))
    return 2 / math.sqrt(math.pi) * x * series


def log_gamma_near_two(t: float) -> float:
    fit = LOG_GAMMA_FIT[0]
    for coefficient in LOG_GAMMA_FIT[1:]:
        fit = fit * t + coefficient
    return t * fit


def positive_log_gamma(x: float) -> float:
    if x > 4.0:
        # Stirling's series.
        r = 1.0 / x
        series = r * (1 / 12 - r * r * (1 / 360 - r * r * (1 / 1260)))
        return (x - 0.5) * (math.log(x) - 1.0) + (0.5 * math.log(math.tau) - 0.5) + series
    # Stepping from the nearest integer to 2 keeps the digits near the roots at 1 and 2.
    nearest = np.rint(x)
    result = log_gamma_near_two(x - nearest)
    if nearest > 2.0:
        return result + math.log((x - 1.0) * (x - 2.0 if nearest == 4.0 else 1.0))
    if nearest < 2.0:
        result -= math.log1p(x - nearest)
    return result - math.log(x) if nearest == 0.0 else result


def _log_gamma(x: float) -> float:
    try:
        return math.lgamma(x)
    except (OverflowError, ValueError):
        return math.inf


@implements("T -> T", math.lgamma, host=_log_gamma, ranks=(0,))
def log_gamma(x: float) -> float:
    if x <= 0.0 and x == np.floor(x):
        return math.inf
    result = positive_log_gamma(abs(x))
    if x > 0.0:
        return result
    # gamma(x) gamma(-x) is -pi / (x sin(pi x)). The sine is a fit, to keep its digits near zero.
    t = abs(x - np.rint(x))
    q = t * t
    sinc = 1.0 - q * (1.64493321 - q * (0.811714886 - q * (0.190442031 - q * 0.024719201)))
    return -(result + math.log(-x) + math.log(t * sinc))


def _gamma(x: float) -> float:
    try:
        return math.gamma(x)
    except (OverflowError, ValueError):
        return math.nan if x <= -1 else math.copysign(math.inf, x)


@implements("T -> T", math.gamma, host=_gamma, ranks=(0,))
def gamma(x: float) -> float:
    nearest = np.rint(x)
    if math.isnan(x) or (x < 0.0 and x == nearest):
        return math.nan
    if x == 0.0 or x > 36.0:
        return math.copysign(math.inf, x)
    if x < -43.0:
        return 0.0
    # Step from near 2 by gamma(x + 1) = x gamma(x), which is exact for the factorials that fit.
    result = 1.0 + math.expm1(log_gamma_near_two(x - nearest))
    for k in range(1, int(nearest) - 1):
        result *= x - k
    for k in range(1 - int(nearest), -1, -1):
        result /= x + k
    return result
