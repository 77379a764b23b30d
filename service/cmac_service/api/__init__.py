"""HTTP and websocket. A request passes `server.py`, then `guard.py`, then a route that `app.py` lists."""
