"""Closed loops on plants that share nothing with the demo's simulator."""
