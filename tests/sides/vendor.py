"""What iniVation's library reads beside the events."""

from types import SimpleNamespace

import numpy as np
import pytest

dv = pytest.importorskip("dv_processing")

AXES = [f"{sensor}{axis}" for sensor in ("accelerometer", "gyroscope", "magnetometer") for axis in "XYZ"]


def as_vendor_reads(path):
    recording = dv.io.MonoCameraRecording(str(path))

    def every(available, following):
        return list(iter(following, None)) if available else []

    frames = every(recording.isFrameStreamAvailable(), recording.getNextFrame)
    imu = every(recording.isImuStreamAvailable(), recording.getNextImuBatch)
    triggers = every(recording.isTriggerStreamAvailable(), recording.getNextTriggerBatch)
    return SimpleNamespace(
        camera=recording.getCameraName(),
        size=recording.getFrameResolution() if frames else None,
        images=[np.array(frame.image) for frame in frames],
        frames=[(f.timestamp, f.exposure, f.positionX, f.positionY, f.source) for f in frames],
        imu=[(s.timestamp, s.temperature, *(getattr(s, axis) for axis in AXES)) for b in imu for s in b],
        triggers=[(trigger.timestamp, trigger.type) for batch in triggers for trigger in batch],
    )
