import numpy as np

from udapart_jax.data.loader import Columns, in_order, shuffled


def numbers(steps, seed=0):
    sources = [Columns({"n": np.arange(5)}), Columns({"n": np.arange(5, 12)})]
    return [batch["a"]["n"].tolist() for batch in shuffled({"a": (sources, 4)}, seed, steps)]


def test_each_epoch_shows_every_example_once_in_a_new_order():
    first, second = np.reshape(numbers(range(6)), (2, 12)).tolist()
    assert sorted(first) == sorted(second) == list(range(12))
    assert first != second


def test_a_batch_depends_on_the_seed_and_the_step_alone():
    assert numbers(range(4, 7)) == numbers(range(7))[4:]
    assert numbers(range(3), seed=1) != numbers(range(3))


def test_the_last_batch_is_filled():
    batches = [(place, b["n"].tolist()) for place, b in in_order(Columns({"n": np.arange(5)}), 3)]
    assert batches == [(slice(0, 3), [0, 1, 2]), (slice(3, 5), [3, 4, 4])]
