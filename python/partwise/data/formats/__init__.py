"""The annotation formats. Each module has a `FORMAT`, which recognises and reads its files."""

from partwise.data.formats import coco, cvat, imglab, labelme, pascal1, tables, voc, yolo

FORMATS = {
    module.FORMAT.name: module.FORMAT
    for module in (coco, voc, cvat, imglab, labelme, pascal1, yolo, tables)
}
