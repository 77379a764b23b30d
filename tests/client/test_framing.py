"""Our short cuts for websocket frames agree with the library's general code."""

from random import Random

from hypothesis import example, given, settings
from hypothesis import strategies as st
from websockets.frames import Frame, Opcode

from cmac_client.framing import unwrap_short, wrap_short_reply


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.integers(2, 4000))
@example(125)
@example(126)
def test_only_one_whole_masked_binary_frame_is_unwrapped(size):
    payload = Random(size).randbytes(size)
    message = Frame(Opcode.BINARY, payload)
    frame = message.serialize(mask=True)
    assert unwrap_short(frame) == payload
    assert wrap_short_reply(payload) == message.serialize(mask=False)
    others = (
        Frame(Opcode.TEXT, payload),
        Frame(Opcode.CONT, payload),
        Frame(Opcode.BINARY, payload, fin=False),
    )
    for data in (
        frame[:-1],
        2 * frame,
        message.serialize(mask=False),
        *(f.serialize(mask=True) for f in others),
    ):
        assert unwrap_short(data) is None
