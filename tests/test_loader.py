import numpy as np
import pytest

from udapart_jax import pieces
from udapart_jax.data.loader import Columns, in_order, shuffled


def numbers(steps, seed=0, **share):
    sources = [Columns({"n": np.arange(5)}), Columns({"n": np.arange(5, 12)})]
    return [
        batch["a"]["n"].tolist() for batch in shuffled({"a": (sources, 4)}, seed, steps, **share)
    ]


def test_each_epoch_shows_every_example_once_in_a_new_order():
    first, second = np.reshape(numbers(range(6)), (2, 12)).tolist()
    assert sorted(first) == sorted(second) == list(range(12))
    assert first != second


def test_a_batch_depends_on_the_seed_and_the_step_alone():
    assert numbers(range(4, 7)) == numbers(range(7))[4:]
    assert numbers(range(3), seed=1) != numbers(range(3))


def test_the_last_batch_is_filled():
    batches = [batch["n"].tolist() for batch in in_order(Columns({"n": np.arange(5)}), 3)]
    assert batches == [[0, 1, 2], [3, 4, 4]]


def test_the_processes_shares_make_up_the_batch():
    shares = zip(*(numbers(range(5), process=n, processes=2) for n in range(2)), strict=True)
    assert [first + second for first, second in shares] == numbers(range(5))


@pytest.mark.parametrize("count", [1, 128, 129, 1000])
def test_pieces_hold_everything_once_and_join_in_order(count):
    cut = pieces.cut(count)
    assert max(map(len, cut)) <= min(pieces.LARGEST, min(map(len, cut)) + 1)
    assert pieces.joined({"n": piece} for piece in cut)["n"].tolist() == list(range(count))
