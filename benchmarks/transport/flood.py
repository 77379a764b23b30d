"""Send large batches for a minute: python -m benchmarks.transport.flood URL MODEL JSON|binary VERB"""

import sys
import time

import httpx
import orjson

from cmac_client import Client
from support.traffic import everywhere

url, name, form, verb = sys.argv[1:]
x, y = everywhere(7, 10_000)
call = {"x": x, "y": y} if verb == "update" else {"x": x}
body = orjson.dumps(call, option=orjson.OPT_SERIALIZE_NUMPY)
with httpx.Client(timeout=60, trust_env=False) as client, Client(url).stream(name) as stream:
    print("flooding", flush=True)
    end = time.monotonic() + 60
    while time.monotonic() < end:
        if form == "JSON":
            client.post(f"{url}/v1/models/{name}/{verb}", content=body).raise_for_status()
        else:
            getattr(stream, verb)(**call)
