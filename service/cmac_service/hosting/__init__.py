"""Named models, each with one writer thread. Start reading at `host.py`, then `hosted.py`."""
