import hashlib
import json
import os

import numpy as np
import pytest
import safetensors.numpy
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from cmac_client.errors import BadFile, LimitExceeded, NewerFormat, NotFinite, StorageError
from cmac_service.storage import modelfile

META = {"spec": {"name": "é"}, "samples": 3}
ARRAYS = {
    "transposed": np.arange(6.0).reshape(2, 3).T,
    "strided": np.arange(8, dtype=np.int32)[::2],
    "scalar": np.array(2**63, np.uint64),
    "empty": np.zeros((0, 3)),
    "flags": np.array([True, False]),
}


def write_as_documented(path, arrays, meta, version=2):
    """A second writer, from docs/storage.md, that checks nothing."""
    text = json.dumps(meta)
    digest = hashlib.sha256(text.encode())
    for name in sorted(arrays):
        digest.update(json.dumps([name, arrays[name].dtype.str, arrays[name].shape]).encode())
        digest.update(arrays[name].tobytes())
    labels = {"format": "cmac-service model", "version": str(version), "meta": text}
    safetensors.numpy.save_file(arrays, path, labels | {"sha256": f"v{version}:{digest.hexdigest()}"})


@pytest.fixture
def path(tmp_path):
    modelfile.write(tmp_path / "model", ARRAYS, META)
    return tmp_path / "model"


def test_arrays_of_any_layout_come_back_here_and_in_plain_safetensors(path):
    arrays, meta = modelfile.read(path)
    assert meta == modelfile.read_summary(path).meta == META
    for found in (arrays, safetensors.numpy.load_file(path)):
        assert found.keys() == ARRAYS.keys()
        for name, array in ARRAYS.items():
            assert_array_equal(found[name], array, strict=True)


def test_every_single_flipped_bit_is_damage_and_never_a_newer_format(path):
    good = path.read_bytes()
    with path.open("r+b", buffering=0) as file:
        for bit in range(8 * len(good)):
            os.pwrite(file.fileno(), bytes([good[bit // 8] ^ 1 << bit % 8]), bit // 8)
            with pytest.raises(BadFile, match="damaged"):
                modelfile.read(path)
            os.pwrite(file.fileno(), good, 0)


def test_every_truncation_and_any_addition_is_refused(path):
    size = path.stat().st_size
    for length in (size + 1, *reversed(range(size))):
        os.truncate(path, length)
        with pytest.raises(BadFile):
            modelfile.read(path)


def test_a_newer_format_is_refused_by_name(path):
    write_as_documented(path, {"w": np.ones(2)}, META)
    assert modelfile.read(path)[1] == META
    write_as_documented(path, {"w": np.ones(2)}, META, version=7)
    for read in (modelfile.read, modelfile.read_summary):
        with pytest.raises(NewerFormat, match=r"version 7.*upgrade"):
            read(path)


@pytest.mark.parametrize("value", [np.nan, np.inf, -np.inf])
def test_what_is_not_finite_is_neither_written_nor_read(path, value):
    arrays = {"w": np.array([1.0, value, 2.0])}
    with pytest.raises(NotFinite, match="'w'"):
        modelfile.write(path, arrays, META)
    assert modelfile.read(path)[1] == META
    for content in ((arrays, META), ({}, META | {"level": value})):
        write_as_documented(path, *content)
        with pytest.raises(BadFile):
            modelfile.read(path)


def test_a_failed_write_leaves_the_old_file_and_nothing_else(path, monkeypatch):
    def fail(descriptor):
        raise OSError(5, "Input/output error")

    monkeypatch.setattr(os, "fsync", fail)
    with pytest.raises(StorageError, match="Input/output"):
        modelfile.write(path, {}, {"spec": {}})
    assert modelfile.read(path)[1] == META
    assert list(path.parent.iterdir()) == [path]


@settings(max_examples=150, derandomize=True, deadline=None, database=None)
@given(
    dtype=st.sampled_from(["F64", "BF16", "F4", "U8", "C64", "nonsense"]),
    shape=st.lists(st.sampled_from([0, 1, 2, -1, 2**31, 2**62, 2**64]), max_size=3) | st.just([1] * 70),
    size=st.sampled_from([0, 1, 2, 8, 16]),
    version=st.sampled_from("12") | st.text(max_size=3),
)
def test_a_header_that_lies_is_refused(tmp_path_factory, dtype, shape, size, version):
    labels = {"format": modelfile.FORMAT, "version": version, "meta": "{}", "sha256": "v1:"}
    header = json.dumps(
        {"__metadata__": labels, "w": {"dtype": dtype, "shape": shape, "data_offsets": [0, size]}}
    )
    path = tmp_path_factory.getbasetemp() / "lying"
    path.write_bytes(len(header).to_bytes(8, "little") + header.encode() + bytes(size))
    with pytest.raises(BadFile):
        modelfile.read(path)


def test_a_description_too_long_to_be_read_is_not_written(tmp_path):
    modelfile.write(tmp_path / "model", {}, {"spec": {}})
    with pytest.raises(LimitExceeded):
        modelfile.write(tmp_path / "model", {}, {"spec": {"name": '"' * (modelfile.MAX_HEADER_BYTES // 4)}})
    assert modelfile.read(tmp_path / "model") == ({}, {"spec": {}})
