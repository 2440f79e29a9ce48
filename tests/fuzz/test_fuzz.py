import pywgsl

from .. import tint
from .differential import check

# The last ones each found a fault once.
SEEDS = [*range(30), *range(3000, 3030), 1922, 2052, 2807]


def test_random_programs_mean_what_python_means(tmp_path):
    results = [check(seed, [pywgsl.current_device(), "sim"], tmp_path) for seed in SEEDS]
    assert sum(threads for threads, _ in results) > 12 * len(SEEDS)


def test_tint_accepts_random_programs(tmp_path):
    tint.assert_accepts(*filter(None, (check(seed, [], tmp_path)[1] for seed in SEEDS)))
