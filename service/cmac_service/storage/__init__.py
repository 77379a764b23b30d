"""Models on disk: snapshots, and a journal of what was learned since. Start reading at `folder.py`."""
