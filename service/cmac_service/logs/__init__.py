"""From the logs that a robot left to a scored model.

The rows pass through `formats` (files → sources), `columns` (which to use), `joining` (one table in time
order), `samples` (inputs, derivatives and outputs), `tuning` (a spec) and `scoring`, in that order.
"""
