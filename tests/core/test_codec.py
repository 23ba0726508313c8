import numpy as np
import pytest
from gymnasium import spaces
from hypothesis import given
from hypothesis import strategies as st

from rlplug import Codec
from rlplug.core.codec import UNCOUNTABLE

small, start = st.integers(1, 4), st.integers(-5, 5)
simple = st.one_of(
    st.builds(lambda n, first: spaces.Discrete(n, start=first), small, start),
    st.builds(
        lambda n, first: spaces.MultiDiscrete([[n, 2], [3, 1]], start=[[first, 0], [1, -2]]),
        small,
        start,
    ),
    st.builds(spaces.MultiBinary, small),
    st.builds(lambda low: spaces.Box(low, low + 2, (2,), np.int16), start),
)
finite = st.recursive(
    simple,
    lambda part: (
        st.lists(part, min_size=1, max_size=2).map(spaces.Tuple)
        | st.dictionaries(st.sampled_from("zab"), part, min_size=1, max_size=2).map(spaces.Dict)
    ),
    max_leaves=4,
)


@given(finite, st.integers(0, 2**31))
def test_codes_and_elements_correspond(space, seed):
    codec = Codec.of(space)
    codes = np.random.default_rng(seed).integers(codec.size, size=5)
    np.testing.assert_array_equal(codec.encode_batch(codec.decode_batch(codes)), codes)
    element = codec.decode(int(codes[0]))
    assert element in space
    assert codec.encode(element) == codes[0]
    space.seed(seed)
    assert 0 <= codec.encode(space.sample()) < codec.size


def test_the_order_of_a_dicts_keys_does_not_matter():
    parts = [("b", spaces.Discrete(2)), ("a", spaces.Discrete(3))]
    assert {
        Codec.of(spaces.Dict(order)).encode({"a": 2, "b": 1}) for order in (parts, parts[::-1])
    } == {5}


def test_many_bits_overflow_neither_codes_nor_sizes():
    assert Codec.of(spaces.MultiBinary(20)).encode(np.ones(20, np.int8)) == 2**20 - 1
    assert Codec.of(spaces.MultiBinary(64)).size == UNCOUNTABLE


@pytest.mark.parametrize("element", [4, 8, 5.5, np.nan])
def test_what_is_outside_has_no_code(element):
    with pytest.raises(ValueError, match=r"outside|NaN"):
        Codec.of(spaces.Discrete(3, start=5)).encode(element)


def test_bins_cover_a_bounded_box_and_no_other():
    box = spaces.Box(-1.0, 3.0, (1,))
    assert Codec.of(box, 4).encode_batch(np.array([[-1], [-0.01], [0], [3], [9]])).tolist() == [
        0,
        0,
        1,
        3,
        3,
    ]
    assert Codec.of(box, 3, ends=True).decode_batch(np.arange(3)).ravel().tolist() == [-1, 1, 3]
    assert Codec.of(box) is None
    assert Codec.of(spaces.Box(-np.finfo(np.float32).max, 1.0, (1,)), 4) is None
