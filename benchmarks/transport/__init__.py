"""The server's share of each call, beside stock servers that do nothing."""
