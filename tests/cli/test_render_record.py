"""`splatview render` never mixes the files of two jobs in one folder."""

import json
import os
import shutil
from dataclasses import replace
from pathlib import Path

import pytest

from splatview.cli.record import RECORD_NAME

from support.camera_files import WRITERS, ring

RENDER = "render scene.ply --size 24x16"


def contents(folder):
    return {file.name: file.read_bytes() for file in Path(folder).iterdir() if file.name != RECORD_NAME}


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("--orbit 4", "--orbit 8 --resume"),
        ("--orbit 8 --ids", "--orbit 4"),
        ("--orbit 8", "--orbit 4 --resume"),
        ("--orbit 2 --depth", "--orbit 2 --background white --resume"),
        ("--orbit 2 --depth", "--orbit 2 --fov 30 --normals --resume"),
    ],
)
def test_a_job_over_an_earlier_one_leaves_what_it_would_in_a_new_folder(command, first, second):
    command(f"{RENDER} -o out/ {first}")
    command(f"{RENDER} -o out/ {second}")
    command(f"{RENDER} -o new/ {second}")
    assert contents("out") == contents("new")


def test_resume_knows_a_scene_by_its_contents(command, splats):
    command(f"{RENDER} -o out/ --orbit 2")
    shutil.copy("scene.ply", "copy.ply")
    shutil.copytree("out", "moved")
    assert "wrote 0 images" in command("render copy.ply --size 24x16 -o moved/ --orbit 2 --resume").err
    replace(splats, opacities=splats.opacities / 2).save("scene.ply")
    assert "wrote 2 images" in command(f"{RENDER} -o out/ --orbit 2 --resume").err


@pytest.mark.parametrize("name", ["00001.png", "00001.npy", RECORD_NAME])
@pytest.mark.parametrize(
    "damage", [lambda data: data[:-9], lambda data: data.replace(b"}", b"'").replace(b"IDAT", b"IDAX")]
)
def test_resume_draws_a_view_again_if_its_file_or_the_record_is_damaged(command, name, damage):
    line = f"{RENDER} -o out/ --orbit 2 --depth --resume"
    command(line)
    before, file = contents("out"), Path("out", name)
    file.write_bytes(damage(file.read_bytes()))
    assert "wrote 0" not in command(line).err
    assert contents("out") == before
    assert "wrote 0" in command(line).err


def test_resume_extends_a_job_to_more_of_its_cameras(command, folder):
    WRITERS["inria"](folder, ring(4))
    command(f"{RENDER} -o out/ --cameras cameras.json --every 2")
    assert "2 there already" in command(f"{RENDER} -o out/ --cameras cameras.json --resume").err


def test_replacing_only_some_named_views_of_another_job_is_refused(command, folder):
    WRITERS["inria"](folder, ring(4))
    line = f"{RENDER} -o out/ --cameras cameras.json"
    command(line)
    before = contents("out")
    assert "2 images such as view_1.png" in command(f"{line} --every 2 --background red", status=1).err
    assert contents("out") == before


def test_jobs_whose_names_differ_share_a_folder(command):
    shutil.copy("scene.ply", "other.ply")
    command(f"{RENDER} -o out/")
    command("render other.ply --size 24x16 -o out/ --background red")
    assert sorted(contents("out")) == ["other.png", "scene.png"]


def test_arrays_stay_while_they_match_their_image(command):
    command(f"{RENDER} -o out/a.png --depth")
    command(f"{RENDER} -o out/a.png --median-depth")
    assert sorted(contents("out")) == ["a.median.npy", "a.npy", "a.png"]
    command(f"{RENDER} -o out/a.png --eye 1,2,3")
    assert sorted(contents("out")) == ["a.png"]


def test_a_users_own_array_is_kept_and_a_lone_image_leaves_no_record(command):
    Path("a.npy").write_text("the user's own")
    assert "a.npy is not from this render" in command(f"{RENDER} -o a.png").err
    assert sorted(os.listdir()) == ["a.npy", "a.png", "scene.ply"]


def test_a_job_that_cannot_start_removes_nothing(command):
    command(f"{RENDER} -o out/ --orbit 4")
    before = contents("out")
    command(f"{RENDER} -o out/ --orbit 2 --adapter no-such-gpu", status=1)
    assert contents("out") == before


def test_a_name_in_the_record_never_leads_out_of_the_folder(command):
    command(f"{RENDER} -o out/ --orbit 3")
    record = Path("out", RECORD_NAME)
    last = json.loads(record.read_text().splitlines()[-1])
    shutil.copy("out/00002.png", "00002.png")
    record.write_text(record.read_text() + json.dumps(last | {"file": "../00002.png"}) + "\n")
    command(f"{RENDER} -o out/ --orbit 2")
    assert os.path.exists("00002.png") and not os.path.exists("out/00002.png")
