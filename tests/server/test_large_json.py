"""JSON that is read and written in pieces means what it means when read whole."""

import asyncio
import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from cmac_client.errors import CmacError
from cmac_service.api import calls
from cmac_service.api.parsing import SMALL_BYTES, parse
from cmac_service.api.replies import dumps_in_pieces

X = np.random.default_rng(0).normal(size=(500, 3))


@pytest.mark.parametrize("layout", [{}, {"indent": 4}, {"separators": (",", ":")}, {"indent": "\t"}])
@pytest.mark.parametrize("y", [X[:, :2], X.ravel(), X[:1], X[:0, 0]], ids=["rows", "flat", "one", "none"])
def test_any_layout_is_read(layout, y):
    text = json.dumps({"y": y.tolist(), "op": "update", "x": X.tolist(), "id": 3}, **layout).encode()
    assert len(text) > SMALL_BYTES
    call = asyncio.run(parse(calls.TEXT_FRAME, text))
    assert_array_equal(call.x, X)
    assert_array_equal(call.y, y)
    assert call.id == 3


_TEXT = json.dumps({"x": [[1.5, 2.5]] * 1400, "y": [1] * 1400}).encode()
_SEAMS = [0, 6 + 48 * 12, _TEXT.index(b'"y"'), _TEXT.index(b'"y"') + 6 + 1024 * 3, len(_TEXT)]


@settings(max_examples=150, derandomize=True, deadline=None, database=None)
@given(st.sampled_from(_SEAMS), st.integers(-7, 7), st.integers(0, 2), st.text('[], 1"x:', max_size=2))
def test_damage_at_a_seam_is_refused_or_read_as_the_standard_library_reads_it(seam, shift, cut, inserted):
    place = max(0, seam + shift)
    text = _TEXT[:place] + inserted.encode() + _TEXT[place + cut :]
    try:
        call = asyncio.run(parse(calls.UPDATE, text))
    except CmacError:
        assert text.replace(b" ", b"") != _TEXT.replace(b" ", b"") or b" " in inserted.encode()
    else:
        assert {"x": np.array(call.x).tolist(), "y": np.array(call.y).tolist()} == json.loads(text)


def test_a_large_answer_is_written_exactly():
    y = np.random.default_rng(0).normal(size=(3001, 7))
    answer = json.loads(dumps_in_pieces({"id": None, "y": y, "variance": y[:, 0].copy()}))
    assert answer == {"id": None, "y": y.tolist(), "variance": y[:, 0].tolist()}
