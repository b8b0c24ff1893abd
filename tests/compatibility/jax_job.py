"""JAX against its own CPU back end: jax_job.py gradient|convolution|solve"""

import sys

import jax
import jax.numpy as jnp
import numpy
from numpy.testing import assert_allclose

assert jax.default_backend() == "gpu"
random = numpy.random.default_rng(1)


def normal(*shape):
    return random.standard_normal(shape, dtype=numpy.float32)


def agrees(function, *inputs, tolerance):
    """The tolerance is a share of each result's largest value."""
    found, expected = (jax.jit(function)(*jax.device_put(inputs, jax.devices(kind)[0])) for kind in ["gpu", "cpu"])
    for each, reference in zip(jax.tree.leaves(found), jax.tree.leaves(expected), strict=True):
        assert each.device.platform == "gpu"
        assert_allclose(each, reference, rtol=0, atol=tolerance * numpy.abs(reference).max())


# By default JAX lets a GPU cut the factors of a product to TF32's 10 bits.
TF32 = 4e-3


def gradient():
    def loss(weights, inputs, labels):
        logits = jnp.tanh(inputs @ weights[0]) @ weights[1]
        return -jnp.take_along_axis(jax.nn.log_softmax(logits), labels, axis=1).mean()

    weights, labels = [normal(16, 32) / 4, normal(32, 8) / 4], random.integers(8, size=(16, 1))
    agrees(jax.value_and_grad(loss), weights, normal(16, 16), labels, tolerance=TF32)
    agrees(lambda seed: jnp.sort(jax.random.uniform(jax.random.key(seed), (500,))), 1, tolerance=0)


def convolution():
    def energy(images, filters):
        return (jax.lax.conv(images, filters, (1, 1), "SAME") ** 2).sum()

    agrees(jax.value_and_grad(energy, (0, 1)), normal(2, 4, 12, 12), normal(8, 4, 3, 3), tolerance=TF32)


def solve():
    matrix = normal(40, 40) + 20 * numpy.eye(40, dtype=numpy.float32)
    agrees(jnp.linalg.solve, matrix, normal(40, 3), tolerance=1e-5)
    agrees(jnp.linalg.cholesky, matrix @ matrix.T, tolerance=1e-5)


{"gradient": gradient, "convolution": convolution, "solve": solve}[sys.argv[1]]()
