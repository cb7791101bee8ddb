import io
import sys

from splatview.cli import main
from splatview.cli.messages import note, progress_bar


def test_a_note_does_not_bring_out_a_bar_that_is_not_due(capsys):
    with progress_bar("loading", 1, leave=False, delay=3600) as bar:
        bar.update(0.9)
        note("careful")
    assert capsys.readouterr().err == "splatview: careful\n"


def test_a_note_starts_clear_of_a_bar_that_shows(capsys):
    with progress_bar("loading", 1, delay=0):
        note("careful")
    before, _, _ = capsys.readouterr().err.partition("splatview: careful\n")
    assert "loading" in before
    assert before.endswith("\r")


def test_a_name_that_a_pipe_has_no_letters_for_is_escaped(monkeypatch, splats):
    splats.save("考拉é.ply")
    monkeypatch.setattr(sys, "stdout", pipe := io.TextIOWrapper(io.BytesIO(), "cp1252", write_through=True))
    assert main(["info", "考拉é.ply"]) == 0
    assert rb"\u8003\u62c9" + "é.ply".encode("cp1252") in pipe.buffer.getvalue()
