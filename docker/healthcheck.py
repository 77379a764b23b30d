"""Exit with 0 if the container's server is ready. It imports little, since it runs beside a control loop."""

import os
import ssl
import sys
from http.client import HTTPConnection, HTTPSConnection

address = "127.0.0.1", int(os.environ["CMAC_PORT"])
connection = HTTPConnection(*address, timeout=4)
if os.environ.get("CMAC_TLS_CERT"):
    # The certificate names the outside address, and nothing secret is sent.
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    connection = HTTPSConnection(*address, timeout=4, context=context)
connection.request("GET", "/readyz")
sys.exit(connection.getresponse().status != 200)
