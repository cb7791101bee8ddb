"""The few private parts of a renderer that tests look at. A change to those needs only this file changed."""

from splatview.render.frames.cache import FrameCache


def engine_of(renderer):
    return renderer._engines.current()


def latest_layout(renderer):
    return engine_of(renderer).scene.selection.layout


def pool_of(renderer):
    """The pool of the first instance, which is one of Levels."""
    return latest_layout(renderer).contents.scenes[0]._pool


def plans_of(renderer):
    """The plans that the renderer keeps, with the latest last."""
    return list(engine_of(renderer).cache._plans.values())


def note_views_of_frames(monkeypatch, renderer):
    """Return a list that gains the number of views of each frame that the renderer draws from now on."""
    views, frame = [], FrameCache.frame

    def noting_frame(cache, settings):
        if cache is engine_of(renderer).cache:
            views.append(settings.views)
        return frame(cache, settings)

    monkeypatch.setattr(FrameCache, "frame", noting_frame)
    return views
