"""The pool of threads."""

import threading

import pytest

from jigsaw_node.numerics.threads import THREADS, each


def test_nested_calls_keep_their_order_and_share_one_pool():
    used = set()

    def square(number):
        used.add(threading.get_ident())
        return number**2

    for _ in range(20):
        table = each(lambda row: each(square, range(row)), range(12))
        assert table == [[number**2 for number in range(row)] for row in range(12)]
    assert len(used) <= THREADS


def test_a_failure_reaches_the_caller_and_the_pool_lives_on():
    with pytest.raises(ZeroDivisionError):
        each(lambda number: 1 / number, range(-3, 3))
    barrier = threading.Barrier(THREADS, timeout=30)
    assert sorted(each(lambda _: barrier.wait(), range(THREADS))) == list(range(THREADS))
