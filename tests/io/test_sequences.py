"""Which folders are sequences of numbered scenes, and the order of their files."""

from splatview.io.sequences import sequence_files


def touch(folder, *names):
    for name in names:
        (folder / name).touch()


def test_a_sequence_is_the_longest_series_in_numeric_order(tmp_path):
    touch(tmp_path, "f_10.ply", "f_9.PLY", "f_2.ply", "._f_3.ply", "f_4.png", "bg1.ply", "bg2.ply")
    assert [path.name for path in sequence_files(tmp_path)] == ["f_2.ply", "f_9.PLY", "f_10.ply"]


def test_a_file_or_a_folder_with_one_scene_is_no_sequence(tmp_path):
    touch(tmp_path, "f_1.ply", "other.ply")
    assert sequence_files(tmp_path) == sequence_files(tmp_path / "f_1.ply") == []


def test_a_folder_that_loads_as_one_scene_is_no_sequence(tmp_path):
    touch(tmp_path, "f_1.ply", "f_2.ply", "point_cloud.ply")
    assert sequence_files(tmp_path) == []
