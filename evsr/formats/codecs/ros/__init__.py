"""ROS 1 and ROS 2 bags. `rosbags` handles the containers, images and IMU samples; numpy, the events."""

from evsr.formats.codecs.ros.reader import read
from evsr.formats.codecs.ros.writer import write

__all__ = ["read", "write"]
