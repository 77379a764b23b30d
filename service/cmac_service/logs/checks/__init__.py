"""The one stage that holds a log against physics before anything is learned.

It repairs what has one reading and says where. It refuses what has several, and names the option.

| Module | Law |
|---|---|
| `numbers` | A signal stays near its other values, and does not jump by a power of two. |
| `continuity` | An arm cannot jump, nor stop dead. |
| `timing` | A controller samples evenly. |
| `kinematics` | Velocities are the positions' rate of change, and accelerations the velocities'. |
| `motion_units` | So their units and the clock's agree. |
| `limits` | Values lie within the robot's limits. |
| `dynamics` | Efforts follow gravity and inertia, and friction takes energy. |
| `residuals` | The motion explains the efforts. This one needs a model. |
"""
