"""Find people in front of a camera, or in a video, with OpenCV. Escape ends it.

python camera.py [VIDEO] [--no-window]
"""

import sys

import cv2

import partwise as pw

detector = pw.load("person")
capture = cv2.VideoCapture(next((word for word in sys.argv[1:] if word != "--no-window"), 0))
while (frame := capture.read()[1]) is not None:
    found = detector.detect(frame, channels="bgr")
    print(f"{len(found)} people")
    for x1, y1, x2, y2 in found.boxes.astype(int).tolist():
        cv2.rectangle(frame, (x1, y1), (x2, y2), (0, 196, 255), 2)
    if "--no-window" not in sys.argv:
        cv2.imshow("Partwise", frame)
        if cv2.waitKey(1) == 27:
            break
