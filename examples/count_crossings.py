"""Count each object once, as it crosses a line in a video. It needs: pip install trackers

python count_crossings.py MODEL VIDEO X1 Y1 X2 Y2
"""

import sys

import supervision as sv
from trackers import ByteTrackTracker

import partwise as pw

model, video, *ends = sys.argv[1:]
x1, y1, x2, y2 = map(float, ends)
detector = pw.load(model)
line = sv.LineZone(sv.Point(x1, y1), sv.Point(x2, y2), triggering_anchors=[sv.Position.CENTER])

# A sure detection starts a track, and a doubtful one may carry it through a bad frame.
sure = min(one.threshold for one in detector.models_)
tracker = ByteTrackTracker(
    frame_rate=sv.VideoInfo.from_video_path(video).fps,
    track_activation_threshold=sure,
    high_conf_det_threshold=sure,
)

crossed = {}  # By track, so that an object that wavers on the line counts once.
frames = sv.get_video_frames_generator(video)
for found in detector.detect_many(frames, channels="bgr", threshold=sure / 4):
    tracked = tracker.update(found.to_supervision())
    tracked = tracked[tracked.tracker_id >= 0]
    inwards, outwards = line.trigger(tracked)
    crossing = tracked[inwards | outwards]
    crossed.update(zip(crossing.tracker_id, crossing.class_id, strict=True))

for label, name in enumerate(detector.classes_):
    print(f"{name}: {list(crossed.values()).count(label)}")
