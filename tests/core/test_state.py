import io
import zipfile
from collections import defaultdict, deque
from pathlib import Path

import numpy as np
import pytest
import torch

import rlplug
from rlplug.archive import load_tree, save_tree

FILE = Path("tree.npz")


def through_a_file(value):
    save_tree(FILE, rlplug.capture(value))
    return load_tree(FILE)


def test_every_type_comes_back_as_it_was():
    tree = {
        (1, "a"): [np.float32(0.1), 2**100, -np.inf],
        "$x": (None, True, np.eye(2, dtype=np.int8)),
        3: "é",
        4: [1 + 2j, np.complex64(3j), np.array([1j, np.inf])],
    }
    assert repr(through_a_file(tree)) == repr(tree)


def test_live_objects_are_refilled_in_place():
    rng, net = np.random.default_rng(1), torch.nn.Linear(2, 2)
    stored = through_a_file([rng, net, defaultdict(float, {1: 2.0}), deque([1, 2], 2)])
    fresh = [np.random.default_rng(2), torch.nn.Linear(2, 2), defaultdict(float), deque(maxlen=2)]
    new_rng, new_net, table, recent = rlplug.revive(stored, fresh)
    assert new_rng.random() == rng.random()
    assert torch.equal(new_net.weight, net.weight)
    assert (table[1], table[5], recent.maxlen) == (2.0, 0.0, 2)


def npy(shape, dtype="<f8", body=b""):
    np.lib.format.write_array_header_1_0(
        out := io.BytesIO(), {"descr": dtype, "fortran_order": False, "shape": shape}
    )
    return out.getvalue() + body


@pytest.mark.parametrize(
    ("tree", "entry", "compression"),
    [
        (b'{"$array": "0"}', npy((10**13,)), zipfile.ZIP_STORED),
        (b'{"$array": "0"}', npy((10**6,), body=bytes(8 * 10**6)), zipfile.ZIP_DEFLATED),
        (b'{"$array": "0"}', npy((1,), "|O", b"12345678"), zipfile.ZIP_STORED),
        (b'[{"$array": "0"}, {"$array": "0"}]', npy((1,), body=bytes(8)), zipfile.ZIP_STORED),
        (b'{"$numbers": [["a"], "U2000000000"]}', b"", zipfile.ZIP_STORED),
        (b"[" * 100_000, b"", zipfile.ZIP_STORED),
    ],
    ids=["huge header", "zip bomb", "pickle", "one array many times", "huge type", "deep"],
)
def test_a_crafted_archive_is_refused(tree, entry, compression):
    with zipfile.ZipFile(FILE, "w", compression) as archive:
        archive.writestr("tree.npy", npy((len(tree),), "|u1", tree))
        archive.writestr("0.npy", entry)
    with pytest.raises(rlplug.InputError, match=r"tree\.npz is damaged"):
        load_tree(FILE)
