"""Each annotation format, as its tools write it and as people change it."""

import base64
import json
import warnings

import numpy as np
import pytest
from PIL import Image

import partwise as pw
from annotations import BOX, WRITERS, picture, write

pytestmark = pytest.mark.filterwarnings("error::partwise.PartwiseWarning")


def only_sample(path, **options):
    (sample,) = pw.load_dataset(path, **options)
    return sample


@pytest.mark.parametrize("name", WRITERS)
@pytest.mark.parametrize("image", ["a.jpg", "Café 1.2.JPG"])
def test_every_format_gives_the_same_box(tmp_path, name, image):
    picture(tmp_path / "images" / image)
    for litter in (".DS_Store", f"__MACOSX/images/._{image}", "README.txt", "notes.json"):
        write(tmp_path / litter, "{}")
    WRITERS[name](tmp_path, f"C:\\Users\\me\\{image.lower()}")
    data = pw.load_dataset(tmp_path)
    assert (data.format, data.classes) == (name, {"cat": 1})
    assert (data[0].image, data[0].boxes.tolist()) == (tmp_path / "images" / image, [BOX])


@pytest.mark.parametrize(
    "text",
    [
        "filename;class;xmin;ymin;xmax;ymax\na.jpg;cat;10,0;20,00;40;60\n",
        "\ufeffMy labels\n\nFile Name,Label,X_MIN,Y_MIN,X_MAX,Y_MAX,\r\n"
        "\r\n a.jpg , cat ,10,20,40,60,\r\n,,,,\r\n",
        "sep=;\nimage;x1;x2;y1;y2;animal\na.jpg;40;10;60;20;cat",
        "image\tlabel\tleft\ttop\twidth\theight\na.jpg\tcat\t10\t20\t30\t40",
        "image,label,x_center,y_center,w,h\na.jpg,cat,25,40,30,40",
        'ImageID,LabelName,XMin,XMax,YMin,YMax\na,/m/01yrx,"0,125","0,5","0,2","0,6"',
        "filename,width,height,class,xmin,ymin,xmax,ymax\na.jpg,0,0,cat,10,20,40,60",
    ],
)
def test_tables_as_people_save_them(tmp_path, text):
    picture(tmp_path / "a.jpg")
    write(tmp_path / "class-descriptions.csv", "/m/01yrx,cat\n")
    write(tmp_path / "labels.csv", text)
    sample = only_sample(tmp_path)
    assert (sample.boxes.tolist(), sample.labels.tolist()) == ([BOX], ["cat"])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a.jpg,5,6,3,4,cat", "no header that names an image and a box"),
        ("image,x1,y1,x2,y2\na.jpg,1,5,2,5,3,4", "line 2: has more cells"),
        ('image,x1,y1,x2,y2\na.jpg,1,2,"1,234",4', "line 2: 1,234 could be"),
        ("image,x1,y1,x2,y2\n\na.jpg,1,2,,4", "line 3: x2 is ''"),
        ("image,x1,y1,x2,y2,kind,who\na.jpg,1,2,3,4,cat,me", "could be in kind, who"),
        ('image,x1,y1,x2,y2\n"a.jpg,1,2,3,4\nb.jpg,1,2,3,4', "line 3: unexpected end"),
    ],
)
def test_unclear_tables_are_explained(tmp_path, text, message):
    picture(tmp_path / "a.jpg")
    with pytest.raises(pw.PartwiseError, match=message):
        pw.load_dataset(write(tmp_path / "labels.csv", text))


@pytest.mark.parametrize("cells", ["1,240.5;1,400", "1.240,5;1.400", "1\xa0240,5;1 400"])
def test_thousands_marks_that_are_clear(tmp_path, cells):
    picture(tmp_path / "a.jpg")
    table = write(tmp_path / "labels.csv", f"image;x1;y1;x2;y2\na.jpg;1;2;{cells}")
    assert only_sample(table).boxes.tolist() == [[1, 2, 1240.5, 1400]]


def test_a_table_of_dots_and_of_an_empty_image(tmp_path):
    for name in "ab":
        picture(tmp_path / f"{name}.jpg")
    table = write(tmp_path / "dots.csv", "image,x,y\na.jpg,30,40\nb.jpg,,\n")
    data = pw.load_dataset(table, point_size=20)
    assert [sample.boxes.tolist() for sample in data] == [[[20, 30, 40, 50]], []]


@pytest.mark.parametrize(
    "line",
    [
        "\ufeff0 0,3125 0,4 0,375 0,4\r\n\r\n",
        "0,0.3125,0.4,0.375,0.4",
        "0.0\t0.3125  0.4 0.375 0.4 0.98",
        "0 0.125 0.4 0.3 0.2 0.5 0.4 0.3 0.6",
        "0 0.125 0.2 0.5 0.2 0.3 0.6",
    ],
)
def test_yolo_lines(tmp_path, line):
    picture(tmp_path / "a.jpg")
    write(tmp_path / "classes.txt", "no\n")
    write(tmp_path / "a.txt", line)
    sample = only_sample(tmp_path)
    assert (sample.boxes.tolist(), sample.labels.tolist()) == ([BOX], ["no"])


def ultralytics(folder, line="1 0.5 0.5 0.2 0.2"):
    write(folder / "data.yaml", "train: D:/x/images/a\nval: ../b/images\nnames: {0: yes, 1: no}")
    for split in "ab":
        write(folder / f"labels/{split}/1.txt", line)
        for stem in "12":
            picture(folder / f"images/{split}/{stem}.jpg")
    return folder


def test_ultralytics_splits_and_background(tmp_path):
    data = pw.load_dataset(ultralytics(tmp_path) / "data.yaml", split="valid")
    assert [(s.image, s.labels.tolist()) for s in data] == [
        (tmp_path / "images/b/1.jpg", ["no"]),
        (tmp_path / "images/b/2.jpg", []),
    ]


def test_darknet_lists_decide_the_split_of_background_too(tmp_path):
    for stem in "abcd":
        picture(tmp_path / f"obj/{stem}.jpg")
    for stem in "ac":
        write(tmp_path / f"obj/{stem}.txt", "0 0.5 0.5 0.2 0.2")
    write(tmp_path / "obj.names", "cat")
    write(tmp_path / "train.txt", "data/obj/a.jpg\ndata/obj/b.jpg")
    write(tmp_path / "test.txt", "data/obj/c.jpg\ndata/obj/d.jpg")
    for split, stems in (("train", ["a", "b"]), ("test", ["c", "d"])):
        assert [sample.image.stem for sample in pw.load_dataset(tmp_path, split=split)] == stems


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("0 .1 .1 .1 .1\n\n5 .1 .1 .1 .1", r"1\.txt, line 3: class 5 is not in data\.yaml"),
        ("0 10 20 30 40", "shares of the image's sides"),
        ("0 .1 .1 .1 .1\n0 .1 .1", "line 2: it has 2 numbers"),
    ],
)
def test_bad_yolo_lines_are_explained(tmp_path, line, message):
    with pytest.raises(pw.PartwiseError, match=message):
        pw.load_dataset(ultralytics(tmp_path, line))


def test_labelme_shapes_and_its_copy_of_the_image(tmp_path):
    shapes = [
        ("circle", [[30, 40], [33, 44]], None),
        ("polygon", [[1, 2], [5, 9], [3, 4]], 1),
        ("polygon", [[20, 30], [25, 31], [22, 35]], 1),
        ("linestrip", [[1, 9], [5, 2], [7, 4]], None),
        ("point", [[8, 9]], None),
        ("mask", [[2, 3], [6, 7]], None),
    ]
    content = picture(tmp_path / "elsewhere/a.jpg").read_bytes()
    document = {
        "shapes": [
            {"label": "cat", "shape_type": kind, "points": points, "group_id": group}
            for kind, points, group in shapes
        ],
        "imageData": base64.b64encode(content).decode(),
    }
    sample = only_sample(write(tmp_path / "labels/a.json", json.dumps(document)))
    expected = [[25, 35, 35, 45], [1, 2, 25, 35], [1, 2, 7, 9], [8, 9, 8, 9], [2, 3, 6, 7]]
    assert sample.boxes.tolist() == expected
    assert sample.image.size == (80, 100)


def test_cvat_shapes_and_tracks(tmp_path):
    for stem in ("a", "frame_000003"):
        picture(tmp_path / f"{stem}.png")
    box = 'xtl="10" ytl="20" xbr="40" ybr="60"'
    write(
        tmp_path / "annotations.xml",
        f"""<annotations><image name="a.png" subset="Validation"><tag label="day"/>
        <box label="cat" {box} rotation="90"/><polygon label="cat" points="1,2;5,9;3,4"/>
        <ellipse label="cat" cx="30" cy="40" rx="5" ry="9"/><points label="cat" points="1,2;3,4"/>
        </image><track label="dog"><box frame="3" outside="0" {box}/>
        <box frame="4" outside="1" {box}/></track></annotations>""",
    )
    image, frame = pw.load_dataset(tmp_path)
    expected = [[5, 25, 45, 55], [1, 2, 5, 9], [25, 31, 35, 49], [1, 2, 1, 2], [3, 4, 3, 4]]
    np.testing.assert_allclose(image.boxes, expected, atol=1e-9)
    assert (image.split, frame.boxes.tolist(), frame.labels.tolist()) == ("val", [BOX], ["dog"])


def test_a_coco_polygon_without_a_box(tmp_path):
    picture(tmp_path / "a.jpg")
    path = WRITERS["coco"](tmp_path, "a.jpg")
    document = json.loads(path.read_text())
    document["annotations"][0] |= {"bbox": [], "segmentation": [[10, 20, 40, 30, 20, 60]]}
    assert only_sample(write(path, json.dumps(document))).boxes.tolist() == [BOX]


def test_one_of_several_formats_is_named(tmp_path):
    Image.new("RGB", (80, 100)).save(tmp_path / "a.jpg")
    for name in ("yolo", "voc"):
        WRITERS[name](tmp_path, "a.jpg")
    with pytest.warns(pw.PartwiseWarning, match="voc is read; --format"):
        pw.load_dataset(tmp_path)
    assert pw.load_dataset(tmp_path, format="YOLO").format == "yolo"


@pytest.mark.parametrize(
    ("folder", "images", "boxes"),
    [
        ("voc-devkit", 4, 65),
        ("labelimg", 4, 6),
        ("csv-tensorflow", 4, 6),
        ("csv-xx-yy", 4, 65),
        ("imglab/training.xml", 4, 18),
        ("imglab/testing.xml", 5, 25),
        ("pascal-1.00", 2, 7),
        ("yolo-roboflow", 6, 17),
    ],
)
def test_files_of_real_tools(shared, folder, images, boxes):
    with warnings.catch_warnings(action="ignore"):
        data = pw.load_dataset(shared / "formats" / folder)
    assert (len(data), sum(data.classes.values())) == (images, boxes)


@pytest.mark.parametrize("form", ["voc", "coco-b", "cvat", "darknet", "labelme", "open-images"])
def test_real_forms_of_one_set_agree(shared, form):
    def objects(name):
        data = pw.load_dataset(shared / "formats/same-boxes" / name)
        return sorted(
            (sample.image.name, label, *box[::-1])
            for sample in data
            for label, box in zip(sample.labels, sample.boxes.tolist(), strict=True)
        )

    ours, theirs = objects(form), objects("coco-a")
    assert len(ours) == 273 and [row[:2] for row in ours] == [row[:2] for row in theirs]
    np.testing.assert_allclose([row[2:] for row in ours], [row[2:] for row in theirs], atol=1)
