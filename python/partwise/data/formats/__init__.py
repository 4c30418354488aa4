"""The annotation formats. Each module has a `FORMAT`, which recognises and reads its files."""

from partwise.data.formats import (
    coco,
    createml,
    cvat,
    dota,
    fiji,
    geojson,
    gis,
    imglab,
    label_studio,
    labelme,
    masks,
    pascal1,
    roboflow_classes,
    tables,
    via,
    voc,
    yolo,
)

FORMATS = {
    module.FORMAT.name: module.FORMAT
    for module in (
        *(coco, voc, cvat, imglab, labelme, label_studio, via, createml, geojson, gis, pascal1),
        *(dota, fiji, roboflow_classes, yolo, tables, masks),
    )
}
"""A file that several could read belongs to the first."""
