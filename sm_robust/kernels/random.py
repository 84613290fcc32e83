"""Random numbers for kernels, which cannot take a NumPy generator cheaply."""

import math

import numpy as np

from sm_robust.kernels.arrays import Indices
from sm_robust.kernels.compiled import leaf


def new_stream(rng: np.random.Generator) -> Indices:
    """The state of the small generator that kernels draw from."""
    return np.array([rng.bit_generator.random_raw() >> 1])


@leaf
def uniform(stream: Indices) -> float:
    """The high bits of Knuth's 64-bit linear congruential generator."""
    # Unlike * and +, these wrap around without a warning when they are not compiled.
    stream[0] = np.add(np.multiply(stream[0], 6364136223846793005), 1442695040888963407)
    return (np.uint64(stream[0]) >> np.uint64(11)) * 2.0**-53


@leaf
def step_size(n: int, stream: Indices) -> float:
    """A size from 1 down to 0.1 / sqrt(n), uniform in its logarithm."""
    return (10 * math.sqrt(n)) ** -uniform(stream)


@leaf
def draw(order: Indices, drawn: int, stream: Indices) -> int:
    """One more row without replacement: a step of the Fisher-Yates shuffle."""
    pick = drawn + int(uniform(stream) * (len(order) - drawn))
    order[drawn], order[pick] = order[pick], order[drawn]
    return order[drawn]
