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
