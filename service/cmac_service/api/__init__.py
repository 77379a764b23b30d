"""HTTP and websocket. A request passes `server.py`, then `access.py`, then a route that `app.py` lists."""
