"""cupy.random against the numbers that the same seed gave on an NVIDIA H200, with cuRAND 10.4.0."""

import cupy
from cupy.testing import assert_allclose, assert_array_equal


def run():
    cupy.random.seed(7)
    uniform = [0.9632054651273738, 0.8539275845045196, 0.9941629308353064, 0.5425735539258723]
    assert_array_equal(cupy.random.rand(4), uniform)
    assert_array_equal(cupy.random.randint(0, 6, 12), [0, 3, 4, 5, 1, 3, 4, 5, 2, 0, 1, 1])
    assert_array_equal(cupy.random.permutation(10), [2, 6, 7, 9, 5, 0, 3, 1, 4, 8])
    normal = [0.5270974754864004, 0.29373984567345257, -0.5184634264420769]
    assert_allclose(cupy.random.standard_normal(3), normal, rtol=1e-14)
    assert_array_equal(cupy.random.default_rng(7).integers(0, 100, 6), [4, 49, 83, 18, 93, 36])

    many = cupy.random.randn(50_001, dtype=cupy.float32).get()
    assert_allclose([many.mean(), many.std()], [0, 1], atol=0.02)
