"""One box of a cat on an image of 80 x 100, in each format."""

import json
from pathlib import PureWindowsPath

from PIL import Image

BOX = [10, 20, 40, 60]


def picture(path, size=(80, 100), **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.new("RGB", size).save(path, **options)
    return path


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text.encode())
    return path


def _own_file(folder, image, suffix):
    return folder / "labels" / (PureWindowsPath(image).stem + suffix)


def coco(folder, image, size=(80, 100), box=BOX):
    x1, y1, x2, y2 = box
    document = {
        "images": [{"id": 7, "file_name": image, "width": size[0], "height": size[1]}],
        "annotations": [{"image_id": 7, "category_id": 0, "bbox": [x1, y1, x2 - x1, y2 - y1]}],
        "categories": [{"id": 0, "name": "cat"}],
    }
    return write(folder / "labels.json", json.dumps(document))


def voc(folder, image):
    box = "<bndbox><xmin>11</xmin><ymin>21</ymin><xmax>40</xmax><ymax>60</ymax></bndbox>"
    text = f"<annotation><path>{image}</path><object><name>cat</name>{box}</object></annotation>"
    return write(_own_file(folder, image, ".xml"), text)


def cvat(folder, image):
    box = '<box label="cat" xtl="10.00" ytl="20" xbr="40" ybr="60"/>'
    return write(
        folder / "a.xml", f'<annotations><image name="{image}">{box}</image></annotations>'
    )


def imglab(folder, image):
    box = "<box top='20' left='10' width='30' height='40'><label>cat</label></box>"
    text = f"<dataset><images><image file='{image}'>{box}</image></images></dataset>"
    return write(folder / "a.xml", text)


def labelme(folder, image):
    shape = {"label": "cat", "points": [[40, 20], [10, 60]], "shape_type": "rectangle"}
    return write(
        _own_file(folder, image, ".json"), json.dumps({"shapes": [shape], "imagePath": image})
    )


def pascal(folder, image):
    text = (
        f'# Compatible with PASCAL Annotation Version 1.00\nImage filename : "{image}"\n'
        'Bounding box for object 1 "PAScatSitting" '
        "(Xmin, Ymin) - (Xmax, Ymax) : (11, 21) - (40, 60)"
    )
    return write(_own_file(folder, image, ".txt"), text)


def yolo(folder, image):
    write(folder / "labels/classes.txt", "dog\ncat\n")
    return write(_own_file(folder, image, ".txt"), "1 0.3125 0.4 0.375 0.4\n")


def table(folder, image):
    return write(folder / "a.csv", f"filename,class,xmin,ymin,xmax,ymax\n{image},cat,10,20,40,60\n")


def write_json(path, document):
    return write(path, json.dumps(document))


def label_studio_task(image, *values, **extra):
    size = {"original_width": 80, "original_height": 100}
    results = [{"from_name": "label", "value": value, **size} for value in values]
    return {"data": {"image": image}, "annotations": [{"result": results}], **extra}


def label_studio(folder, image):
    box = {"x": 12.5, "y": 20, "width": 37.5, "height": 40, "rectanglelabels": ["cat"]}
    return write_json(folder / "project.json", [label_studio_task(image, box)])


def via(folder, image):
    shape = {"name": "rect", "x": 10, "y": 20, "width": 30, "height": 40}
    region = {"shape_attributes": shape, "region_attributes": {"animal": "cat"}}
    return write_json(folder / "via.json", {"key": {"filename": image, "regions": [region]}})


def createml(folder, image):
    box = {"label": "cat", "coordinates": {"x": 25, "y": 40, "width": 30, "height": 40}}
    return write_json(folder / "labels.json", [{"image": image, "annotations": [box]}])


def dota(folder, image):
    return write(_own_file(folder, image, ".txt"), "gsd:0.1\n25 20 40 30 25 60 10 50 cat 0\n")


def geojson(folder, image):
    geometry = {"type": "Polygon", "coordinates": [[[10, 20], [40, 30], [20, 60], [10, 20]]]}
    feature = {"type": "Feature", "geometry": geometry, "properties": {"label": "cat"}}
    return write_json(_own_file(folder, image, ".geojson"), [feature])


def fiji(folder, image):
    name = PureWindowsPath(image).name
    rows = f" ,Label,BX,BY,Width,Height,Class\n1,{name}:0040-0025,10,20,30,40,cat\n"
    return write(folder / "Results.csv", rows)


WRITERS = {
    "coco": coco,
    "voc": voc,
    "cvat": cvat,
    "imglab": imglab,
    "labelme": labelme,
    "pascal-1.00": pascal,
    "yolo": yolo,
    "csv": table,
    "label-studio": label_studio,
    "via": via,
    "createml": createml,
    "dota": dota,
    "geojson": geojson,
    "fiji": fiji,
}
