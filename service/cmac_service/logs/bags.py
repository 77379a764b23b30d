"""`sensor_msgs/JointState` in ROS 1 bags, ROS 2 bags and MCAP files."""

from array import array
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from rosbags.highlevel import AnyReader, AnyReaderError
from rosbags.rosbag1 import ReaderError as Ros1Error
from rosbags.rosbag2 import ReaderError as Ros2Error
from rosbags.typesys import Stores, get_typestore

from cmac_client.errors import BadFile
from cmac_service.logs.source import Floats, Observer, Source, listing

_JOINT_STATE = "sensor_msgs/msg/JointState"
_FIELDS = ("position", "velocity", "effort")


class _Topic:
    """A topic's messages. Each may list other joints, in another order, and leave fields empty."""

    def __init__(self) -> None:
        self.stamped, self.received = array("d"), array("d")
        # (field, joint names) → the messages that have them, and their values end to end.
        self.blocks: dict[tuple[str, tuple[str, ...]], tuple[array[int], array[float]]] = {}

    def add(self, message: Any, received_ns: int) -> None:
        for field in _FIELDS:
            values = getattr(message, field)
            joints = tuple(message.name) or tuple(f"joint{number}" for number in range(len(values)))
            if joints and len(values) == len(joints):
                if (field, joints) not in self.blocks:
                    self.blocks[field, joints] = array("q"), array("d")
                rows, flat = self.blocks[field, joints]
                rows.append(len(self.stamped))
                flat.frombytes(values.astype(np.float64, copy=False).tobytes())
        self.stamped.append(message.header.stamp.sec + message.header.stamp.nanosec / 1e9)
        self.received.append(received_ns / 1e9)

    def source(self, label: str, prefix: str) -> Source:
        stamped = np.frombuffer(self.stamped)
        time = stamped if stamped[1:].all() and np.ptp(stamped) else np.frombuffer(self.received)
        pairs = dict.fromkeys((joint, field) for field, joints in self.blocks for joint in joints)
        columns = sorted(pairs, key=lambda pair: _FIELDS.index(pair[1]))

        def read(numbers: Sequence[int]) -> list[Floats]:
            return [self._column(*columns[number - 1]) if number else time for number in numbers]

        return Source(label, ["time", *(f"{prefix}{j}.{field}" for j, field in columns)], read, {0: "s"})

    def _column(self, joint: str, wanted: str) -> Floats:
        column = np.full(len(self.stamped), np.nan)
        for (field, joints), (rows, flat) in self.blocks.items():
            if field == wanted and joint in joints:
                column[np.asarray(rows)] = np.frombuffer(flat)[joints.index(joint) :: len(joints)]
        return column


def open_bag(path: Path, observer: Observer) -> list[Source]:
    """Columns are `joint.position` and so on, after the topic's name if there are several."""
    topics: dict[str, _Topic] = defaultdict(_Topic)
    try:
        with AnyReader([path], default_typestore=get_typestore(Stores.LATEST)) as reader:
            connections = [each for each in reader.connections if each.msgtype == _JOINT_STATE]
            total = sum(each.msgcount for each in connections)
            if not connections:
                found = listing(list(reader.topics)) or "none"
                raise BadFile(f"{path.name} has no JointState topic; its topics are {found}")
            for done, (connection, received_ns, raw) in enumerate(reader.messages(connections)):
                topics[connection.topic].add(reader.deserialize(raw, _JOINT_STATE), received_ns)
                if done % 4096 == 0:
                    observer.progress(f"Reading {path.name}", done, total)
    except (AnyReaderError, Ros1Error, Ros2Error) as error:
        raise BadFile(f"{path.name} cannot be read as a bag: {error}") from None
    if not topics:
        raise BadFile(f"{path.name} has a JointState topic, but no message on it")
    if len(topics) == 1:
        return [topic.source(path.name, "") for topic in topics.values()]
    return [topic.source(f"{path.name} {name}", f"{name}/") for name, topic in topics.items()]
