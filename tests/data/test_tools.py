"""What particular labelling tools write: rotations, groups, flags, subsets and their own shapes."""

import json
import pickle
import warnings

import numpy as np
import pytest
import tifffile
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from PIL import Image
from pycocotools import mask as coco_masks

import partwise as pw
from annotations import BOX, coco, label_studio_task, picture, write, write_json, yolo

pytestmark = pytest.mark.filterwarnings(
    "error::partwise.PartwiseWarning", "ignore:.*nothing is left"
)
TURNED = [5, 25, 45, 55]
"""BOX after a quarter turn about its centre."""


@pytest.fixture
def folder(tmp_path):
    picture(tmp_path / "a.png")
    return tmp_path


def objects(path, **options):
    data = pw.load_dataset(path, **options)
    return [(n, b) for s in data for n, b in zip(s.labels, s.boxes.round(2).tolist(), strict=True)]


def coco_with(folder, **changes):
    document = json.loads((path := coco(folder, "a.png")).read_text())
    document["annotations"][0] |= changes
    return write_json(path, document)


def test_cvats_rotation_in_coco_turns_boxes_but_not_outlines(folder):
    attributes = {"occluded": False, "rotation": 90.0, "difficult": True}
    path = coco_with(folder, attributes=attributes, segmentation=[])
    assert objects(path) == [("cat", TURNED)] and pw.load_dataset(path)[0].difficult.all()
    outlined = coco_with(folder, attributes=attributes, segmentation=[[10, 20, 40, 60, 10, 60]])
    assert objects(outlined) == [("cat", BOX)]


CORNERS = "<bndbox><xmin>11</xmin><ymin>21</ymin><xmax>40</xmax><ymax>60</ymax></bndbox>"
POINTS = "<polygon><pt><x>10</x><y>20</y></pt><pt><x>40</x><y>60</y></pt></polygon>"


@pytest.mark.parametrize(
    "content",
    [
        f"{CORNERS}<difficult>1</difficult><attributes><attribute><name>rotation</name>"
        "<value>90.0</value></attribute></attributes>",
        f"{POINTS}<attributes>rotation=90.0, difficult=True</attributes>",
        "<difficult>1</difficult><robndbox><cx>25</cx><cy>40</cy><w>30</w><h>40</h>"
        "<angle>1.570796</angle></robndbox>",
    ],
)
def test_rotations_and_flags_in_xml(folder, content):
    write(folder / "a.xml", f"<annotation><object><name>cat</name>{content}</object></annotation>")
    assert objects(folder) == [("cat", TURNED)] and pw.load_dataset(folder)[0].difficult.all()


@given(arrays(bool, (9, 7)).filter(np.any), st.integers(1, 11))
def test_the_bounds_of_runs_are_those_of_pycocotools(folder, cells, scale):
    code = coco_masks.encode(np.asfortranarray(np.kron(cells, np.ones((scale, scale))), np.uint8))
    x, y, width, height = coco_masks.toBbox(code)
    path = coco_with(folder, bbox=None, segmentation=code | {"counts": code["counts"].decode()})
    assert objects(path) == [("cat", [x, y, x + width, y + height])]


def test_cvats_masks_are_no_crowds_but_cocos_are(folder):
    runs = {"size": [100, 80], "counts": [1020, 40, 6940]}
    with pytest.warns(pw.PartwiseWarning, match="CVAT marks every mask"):
        path = coco_with(folder, iscrowd=1, segmentation=runs, attributes={"occluded": False})
        assert not pw.load_dataset(path)[0].crowd.any()
    with pytest.warns(pw.PartwiseWarning, match="nothing is left to learn"):
        assert pw.load_dataset(coco_with(folder, iscrowd=1, segmentation=runs))[0].crowd.all()


def test_a_coco_annotation_without_a_category(folder):
    with pytest.warns(pw.PartwiseWarning, match="without a category"):
        assert objects(coco_with(folder, category_id=None)) == [("object", BOX)]


def test_cvats_subsets_in_coco_may_repeat_names(tmp_path):
    for subset in ("Train", "Validation", "night"):
        picture(tmp_path / f"images/{subset}/a.png")
        coco(tmp_path / "annotations", "a.png").rename(
            tmp_path / f"annotations/instances_{subset}.json"
        )
    found = {sample.split: sample.image.parent.name for sample in pw.load_dataset(tmp_path)}
    assert found == {"train": "Train", "val": "Validation", "night": "night"}


def test_cvats_groups_attributes_and_the_subsets_of_tracks(tmp_path):
    for name in ("Train/frame_000000", "Test/frame_000000", "Test/frame_000000_1"):
        picture(tmp_path / f"images/{name}.png")
    flag = '<attribute name="difficult">true</attribute>'
    tracks = [
        ("1", "Train", 'group_id="4"', "10,20;15,30", ""),
        ("1", "Train", 'group_id="4"', "35,50;40,60", ""),
        ("2", "Test", "", "1,2;8,9", flag),
        ("3", "Test", "", "2,3;8,9", ""),
    ]
    content = "".join(
        f'<track label="cat" task_id="{task}" subset="{subset}" {group}>'
        f'<polygon frame="0" points="{points}">{inner}</polygon></track>'
        for task, subset, group, points, inner in tracks
    )
    write(tmp_path / "annotations.xml", f"<annotations>{content}</annotations>")
    found = [
        (s.split, s.image.parent.name, s.boxes.tolist(), s.difficult.tolist())
        for s in pw.load_dataset(tmp_path)
    ]
    assert found == [
        ("train", "Train", [BOX], [False]),
        ("test", "Test", [[1, 2, 8, 9]], [True]),
        ("test", "Test", [[2, 3, 8, 9]], [False]),
    ]


def test_labelmes_groups_and_its_relatives_flags(folder):
    shapes = [
        {"shape_type": "rectangle", "points": [[10, 20], [20, 30]], "group_id": 0},
        {"shape_type": "circle", "points": [[35, 55], [40, 55]], "group_id": 0},
        {"points": [[1, 2], [8, 9]], "difficult": True},
        {"points": [[2, 2], [8, 9]], "difficult": False, "flags": {"difficult": True}},
        {"points": [[3, 2], [8, 9]], "label": "__ignore__"},
    ]
    write_json(folder / "a.json", {"shapes": [{"label": "cat"} | shape for shape in shapes]})
    (sample,) = pw.load_dataset(folder)
    assert sample.boxes.tolist() == [BOX, [1, 2, 8, 9], [2, 2, 8, 9]]
    assert sample.difficult.tolist() == [False, True, True]


def test_label_studios_shapes(folder):
    values = [
        {"x": 50, "y": 20, "width": 50, "height": 30, "rotation": 90, "rectanglelabels": ["box"]},
        {"points": [[12.5, 20], [50, 30], [25, 60]], "polygonlabels": ["polygon"]},
        {"x": 50, "y": 50, "radiusX": 25, "radiusY": 5, "rotation": 90, "ellipselabels": ["oval"]},
        {"x": 25, "y": 40, "width": 0.3, "keypointlabels": ["dot"]},
        {"choices": ["daylight"]},
    ]
    write_json(
        folder / "p.json", [label_studio_task("/data/local-files/?d=my%20own/a.png", *values)]
    )
    assert objects(folder) == [
        ("box", BOX),
        ("polygon", BOX),
        ("oval", [35, 30, 45, 70]),
        ("dot", [20, 40, 20, 40]),
    ]


def test_label_studios_skipped_tasks_and_predictions_are_no_labels(folder):
    box = {"x": 12.5, "y": 20, "width": 37.5, "height": 40}
    done = label_studio_task("a.png", box, {"labels": ["cat"]})
    for result in done["annotations"][0]["result"]:
        result["id"] = "same"
    begun = {"data": {"image": "b.png"}, "annotations": [], "predictions": done["annotations"]}
    skipped = {"data": {"image": "c.png"}, "annotations": [{"was_cancelled": True, "result": []}]}
    write_json(folder / "p.json", [done, begun, skipped])
    assert objects(folder) == [("cat", BOX)] and len(pw.load_dataset(folder)) == 1
    brief = box | {"rectanglelabels": ["cat"], "original_width": 80, "original_height": 100}
    assert objects(write_json(folder / "p.json", [{"image": "a.png", "label": [brief]}])) == [
        ("cat", BOX)
    ]
    write_json(folder / "p.json", [label_studio_task("a.png", {"rle": [1], "brushlabels": ["x"]})])
    with pytest.raises(pw.PartwiseError, match="task 1: it has brush strokes"):
        pw.load_dataset(folder)


def test_label_studios_choices_are_classes(folder):
    write_json(folder / "p.json", [label_studio_task("a.png", {"choices": ["night"]})])
    assert pw.load_dataset(folder).labels.tolist() == ["night"]


@pytest.mark.parametrize("writer", [coco, yolo])
@pytest.mark.parametrize(
    ("file", "written"),
    [("a.png", "0f3c99ab-a.png"), ("0f3c99ab-a.png", "a.png"), ("a.png", "0f3c99ab__a.png")],
)
def test_label_studios_hash_before_a_name(tmp_path, writer, file, written):
    image = picture(tmp_path / "images" / file)
    writer(tmp_path, written)
    assert [(s.image, s.boxes.tolist()) for s in pw.load_dataset(tmp_path)] == [(image, [BOX])]


def test_one_hash_is_not_taken_for_another(tmp_path):
    picture(tmp_path / "20240101-a.png")
    with pytest.raises(pw.PartwiseError, match="was not found"):
        pw.load_dataset(coco(tmp_path, "20240102-a.png"))


def test_vias_shapes_projects_and_tables(folder):
    shapes = [
        {"name": "polygon", "all_points_x": [10, 40, 20], "all_points_y": [20, 30, 60]},
        {"name": "ellipse", "cx": 25, "cy": 40, "rx": 20, "ry": 15, "theta": np.pi / 2},
        {"name": "circle", "cx": 25, "cy": 40, "r": 5},
    ]
    attributes = {"note": "blurred", "Class": {"cat": True, "dog": False}}
    regions = {
        i: {"shape_attributes": s, "region_attributes": attributes} for i, s in enumerate(shapes)
    }
    images = {"a.png9": {"filename": "a.png", "regions": regions}}
    expected = [("cat", BOX), ("cat", BOX), ("cat", [20, 35, 30, 45])]
    assert objects(write_json(folder / "p.json", {"_via_img_metadata": images})) == expected
    cells = [[json.dumps(one).replace('"', '""') for one in (s, attributes)] for s in shapes]
    rows = ["filename,region_shape_attributes,region_attributes"]
    rows += [f'a.png,"{shape}","{own}"' for shape, own in cells]
    assert objects(write(folder / "p.csv", "\n".join(rows))) == expected
    del attributes["Class"]
    attributes["animal"] = "cat"
    with pytest.raises(pw.PartwiseError, match="could be in note, animal"):
        pw.load_dataset(write_json(folder / "p.json", images))


def test_via_3(folder):
    project = {
        "project": {"vid_list": ["1"]},
        "attribute": {"1": {"aname": "animal", "options": {"0": "dog", "1": "cat"}}},
        "file": {"5": {"fname": "a.png"}},
        "view": {"1": {"fid_list": [5]}},
        "metadata": {
            "x": {"vid": "1", "xy": [2, 10, 20, 30, 40], "av": {"1": "1"}},
            "y": {"vid": "1", "xy": [7, 10, 20, 40, 30, 20, 60], "av": {"1": "0"}},
        },
    }
    assert objects(write_json(folder / "p.json", project)) == [("cat", BOX), ("dog", BOX)]


def test_dotas_flags_and_empty_files(folder):
    picture(folder / "b.png")
    write(folder / "labelTxt/b.txt", "")
    corners = "25 20 40 30 25 60 10 50"
    write(
        folder / "labelTxt/a.txt", f"{corners} small car 1\r\n\r\n{corners} 747 0\n{corners} ship"
    )
    first, second = pw.load_dataset(folder)
    assert (first.labels.tolist(), len(second.boxes)) == (["small car", "747", "ship"], 0)
    assert first.difficult.tolist() == [True, False, False]


def feature(kind, coordinates, **properties):
    geometry = {"type": kind, "coordinates": coordinates}
    return {"type": "Feature", "geometry": geometry, "properties": properties}


def test_geojson_and_wkt(folder):
    pieces = [[[[10, 20], [15, 30], [12, 25]]], [[[35, 50], [40, 60], [38, 51]]]]
    features = [
        feature("MultiPolygon", pieces, name="first", classification={"name": "cat"}),
        feature("MultiPoint", [[1, 2, 0], [3, 4, 0]], classification={"name": "dot"}),
        feature("Polygon", pieces[0], classification={"name": "Region*"}),
    ]
    expected = [("cat", BOX), ("dot", [1, 2, 1, 2]), ("dot", [3, 4, 3, 4])]
    collection = {"type": "FeatureCollection", "features": features}
    assert objects(write_json(folder / "a.png.geojson", collection)) == expected
    rows = "image_path;label;WKT\na.png;cat;MultiPolygon (((10 20, 15 30)),((35 50, 40 60)))\n"
    assert (
        objects(write(folder / "b.csv", rows + "a.png;dot;MULTIPOINT Z (1 2 0, 3 4 0)")) == expected
    )


@pytest.mark.parametrize(
    ("x", "y", "side"), [(-81.9, 29.6, 1e-4), (404211, 3285102, 4), (5, -30, 9)]
)
def test_a_maps_coordinates_are_refused(folder, x, y, side):
    write_json(folder / "a.geojson", feature("LineString", [[x, y], [x + side, y + side]]))
    write(folder / "a.csv", f'image,geometry\na.png,"LINESTRING ({x} {y}, {x + side} {y + side})"')
    for name in ("a.geojson", "a.csv"):
        with pytest.raises(pw.PartwiseError, match="those of a map"):
            pw.load_dataset(folder / name)


def test_fijis_cell_counter(folder):
    marker = "<Marker><MarkerX>25</MarkerX><MarkerY>40</MarkerY></Marker>"
    kinds = f"<Marker_Type><Type>1</Type><Name>live</Name>{marker}</Marker_Type>"
    kinds += f"<Marker_Type><Type>2</Type>{marker}</Marker_Type><Marker_Type/>"
    text = f"<CellCounter_Marker_File><Marker_Data>{kinds}</Marker_Data></CellCounter_Marker_File>"
    write(folder / "CellCounter_a.xml", text)
    box = [20, 35, 30, 45]
    assert objects(folder, point_size=10) == [("live", box), ("Type 2", box)]


@pytest.mark.parametrize("name", ["Results.txt", "a_Results.csv", "Results of a.xls"])
def test_fijis_dots_without_labels(folder, name):
    write(folder / name, " \tMean\tX\tY\n1\t7\t12.500\t14.250\n")
    assert objects(folder) == [("object", [12.5, 14.25, 12.5, 14.25])]


def test_fijis_measurements_in_microns(tmp_path):
    table = write(tmp_path / "Results.csv", " ,Label,BX,BY,Width,Height\n1,a.tif,2.5,5,7.5,10")
    pixels = np.zeros((100, 80), np.uint8)
    tifffile.imwrite(tmp_path / "a.tif", pixels)
    with pytest.raises(pw.PartwiseError, match="not in pixels"):
        pw.load_dataset(table)
    scale = {"resolution": (4, 4), "metadata": {"unit": "micron"}}
    tifffile.imwrite(tmp_path / "a.tif", pixels, imagej=True, **scale)
    with pytest.warns(pw.PartwiseWarning, match="converted to pixels"):
        assert objects(table) == [("object", BOX)]


def test_a_table_without_a_header(folder):
    with pytest.warns(pw.PartwiseWarning, match="read as filename, xmin"):
        assert objects(write(folder / "a.csv", "a.png,10,20,40,60,cat\n").parent) == [("cat", BOX)]
    write(folder / "a.csv", "bild,links,oben,breite,tiefe,art\na.png,10,20,40,60,cat\n")
    with pytest.raises(pw.PartwiseError, match="no header that names"):
        pw.load_dataset(folder)


def test_roboflows_classes(tmp_path):
    for split, rows in (("train", ["a.png, 0, 1", "b.png, 1, 0"]), ("valid", ["a.png, 1, 0"])):
        write(tmp_path / split / "_classes.csv", "\n".join(["filename, cat, dog", *rows]))
        for row in rows:
            picture(tmp_path / split / row[:5])
    data = pw.load_dataset(tmp_path, prefer=["train"])
    assert (data.labels.tolist(), data.images[0]) == (["dog", "cat"], tmp_path / "train/a.png")
    assert pw.load_dataset(tmp_path).splits == ["train", "train", "val"]
    write(tmp_path / "valid/_classes.csv", "filename, cat, dog\na.png, 1, 1")
    with pytest.raises(pw.PartwiseError, match=r"line 2: a\.png has the classes cat, dog"):
        pw.load_dataset(tmp_path)


def instance_mask():
    mask = np.zeros((100, 80), np.uint16)
    mask[20:60, 10:40], mask[30:50, 40:70], mask[70:80, 5:9], mask[70:80, 12:15] = 3, 700, 9, 9
    return mask, [BOX, [5, 70, 15, 80], [40, 30, 70, 50]]


@pytest.mark.parametrize(
    ("image", "mask"),
    [
        ("train/images/a.tif", "train/masks/a.tif"),
        ("Images/val/a.png", "Labels/val/a_label.png"),
        ("train_images/a.jpg", "train_masks/a.png"),
        ("a.tif", "a_masks.tif"),
        ("a_img.png", "a_masks.png"),
        ("a.png", "a_cp_masks.png"),
        ("a.png", "a_seg.npy"),
    ],
)
def test_instance_masks(tmp_path, image, mask):
    (values, boxes), path = instance_mask(), tmp_path / mask
    picture(tmp_path / image)
    picture((tmp_path / image).with_name("a_flows.tif"))
    path.parent.mkdir(parents=True, exist_ok=True)
    if path.suffix == ".npy":
        np.save(path, {"masks": values, "diameter": np.float32(3), "flows": [values]})
    else:
        Image.fromarray(values).save(path)
    (sample,) = pw.load_dataset(tmp_path)
    assert (sample.image, sample.boxes.tolist()) == (tmp_path / image, boxes)
    assert sample.split == next((own for own in ("train", "val") if own in image), None)


def test_masks_in_colour_of_one_value_and_for_each_object(tmp_path):
    values, boxes = instance_mask()
    for case in ("colour", "binary", "apart"):
        picture(tmp_path / case / "images/a.png")
        (tmp_path / case / "masks").mkdir()
    colours = np.dstack([values == 3, values == 700, values == 9]).astype(np.uint8) * 255
    Image.fromarray(colours).save(tmp_path / "colour/masks/a.png")
    Image.fromarray(values == 9).save(tmp_path / "binary/masks/a.png")
    for value in (3, 9, 700):
        Image.fromarray(values == value).save(tmp_path / f"apart/masks/{value}.png")
    for case in ("colour", "apart"):
        assert sorted(box for _, box in objects(tmp_path / case)) == sorted(boxes)
    with pytest.warns(pw.PartwiseWarning, match="each connected piece"):
        assert [box for _, box in objects(tmp_path / "binary")] == [
            [5, 70, 9, 80],
            [12, 70, 15, 80],
        ]


def test_cellposes_pickle_runs_no_code(folder):
    class Trap:
        def __reduce__(self):
            return open, (str(folder / "ran"), "w")

    np.save(folder / "a_seg.npy", {"masks": instance_mask()[0], "trap": Trap()})
    with warnings.catch_warnings(action="ignore"):
        assert len(objects(folder)) == 3 and not (folder / "ran").exists()
    (folder / "a_seg.npy").write_bytes(pickle.dumps(Trap()))
    with pytest.raises(pw.PartwiseError, match=r"a_seg\.npy"):
        pw.load_dataset(folder)
