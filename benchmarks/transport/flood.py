"""Post large batches for a minute, or until killed: python -m benchmarks.transport.flood URL MODEL VERB"""

import sys
import time

import httpx
import orjson

from tests.server.plant import everywhere

url, name, verb = sys.argv[1:]
x, y = everywhere(7, 10_000)
body = orjson.dumps({"x": x, "y": y} if verb == "update" else {"x": x}, option=orjson.OPT_SERIALIZE_NUMPY)
with httpx.Client(timeout=60, trust_env=False) as client:
    print("flooding", flush=True)
    end = time.monotonic() + 60
    while time.monotonic() < end:
        client.post(f"{url}/v1/models/{name}/{verb}", content=body).raise_for_status()
