"""Hand detections to `supervision`, for its annotators, zones and trackers.

python with_supervision.py PHOTO OUT [MODEL]
"""

import sys

import supervision as sv
from PIL import Image, ImageOps

import partwise as pw

detector = pw.load(sys.argv[3] if sys.argv[3:] else "person")
photo = ImageOps.exif_transpose(Image.open(sys.argv[1])).convert("RGB")
detections = detector.detect(photo).to_supervision()
for annotator in (sv.BoxAnnotator(), sv.LabelAnnotator()):
    photo = annotator.annotate(photo, detections)
photo.save(sys.argv[2])
print(f"{len(detections)} detections")
