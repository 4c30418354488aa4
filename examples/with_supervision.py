"""Hand detections to `supervision`, for its annotators, zones and trackers.

python with_supervision.py PHOTO OUT [MODEL]
"""

import sys

import numpy as np
import supervision as sv
from PIL import Image, ImageOps

import partwise as pw

detector = pw.load(sys.argv[3] if sys.argv[3:] else "person")
photo = ImageOps.exif_transpose(Image.open(sys.argv[1])).convert("RGB")
found = detector.detect(photo)

detections = sv.Detections(
    xyxy=found.boxes,
    confidence=found.scores,
    class_id=np.array([detector.classes_.index(label) for label in found.labels], int),
    data={"class_name": found.labels},
)
for annotator in (sv.BoxAnnotator(), sv.LabelAnnotator()):
    photo = annotator.annotate(photo, detections)
photo.save(sys.argv[2])
print(f"{len(detections)} detections")
