"""The page at `/`, in `static/`, and the telemetry behind it."""
