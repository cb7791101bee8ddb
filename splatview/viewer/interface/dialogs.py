"""The dialogs: the help, and the question of what to call a file."""

from functools import partial

from ...io.scenes.formats import WRITTEN
from .. import widgets
from ..commands import Commands
from ..save_commands import submit_save_form
from ..saving import SaveForm
from ..session import Session
from ..widgets import Widget


def dialogs(session: Session, commands: Commands) -> list[Widget]:
    """Return the dialog that is open, if any."""
    close = partial(commands.run, "escape")
    if session.save_form:
        title = "Save the scene" if session.save_form.subject == "scene" else "Save the camera path"
        return [widgets.dialog("save", title, _save_fields(session, session.save_form, commands), close)]
    if session.show_help:
        return [widgets.dialog("help", "Controls", [widgets.table(commands.help_rows())], close, wide=True)]
    return []


def _save_fields(session: Session, form: SaveForm, commands: Commands) -> list[Widget]:
    fields = [
        widgets.text_field(
            "save.name", "Name", form.name, lambda name: form.set(name=name), submit="save.submit"
        )
    ]
    if form.subject == "scene":
        fields.append(
            widgets.dropdown(
                "save.format", "Format", form.suffix, WRITTEN, lambda suffix: form.set(suffix=suffix)
            )
        )
    if form.subject == "scene" and form.suffix != ".ply":
        label = "Save even if the format clips values"
        fields.append(widgets.checkbox("save.lossy", label, form.lossy, lambda lossy: form.set(lossy=lossy)))
    if form.subject == "scene" and session.counts.hidden:
        label = f"Keep the {session.counts.hidden:,} hidden splats"
        fields.append(
            widgets.checkbox("save.hidden", label, form.keep_hidden, lambda keep: form.set(keep_hidden=keep))
        )
    if form.problem:
        fields.append(widgets.text(form.problem, "warning"))
    else:
        fields.append(widgets.text("The file goes in the working folder.", "muted"))

    buttons = [widgets.button("save.cancel", "Cancel", partial(commands.run, "escape"))]
    if form.taken:  # This is a button of its own, so that pressing Enter twice replaces nothing.
        buttons.append(
            widgets.button("save.replace", "Replace it", partial(submit_save_form, session, may_replace=True))
        )
    submit = partial(submit_save_form, session, may_replace=False)
    buttons.append(
        widgets.button("save.submit", "Save", submit, style="primary", disabled=form.taken is not None)
    )
    return [*fields, widgets.row(*buttons)]
