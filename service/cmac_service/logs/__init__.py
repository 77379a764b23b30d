"""From the logs that a robot left to a scored model.

The rows pass through `formats` (files → sources), `columns` (which to use), `joining` (one table in time
order), `checks` (against physics), `preparing` (inputs, derivatives and outputs), `coverage` (which to hold
out), `tuning` (a spec) and `scoring`, in that order.
"""
