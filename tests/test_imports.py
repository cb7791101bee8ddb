"""What an import costs. `lint-imports` checks which way imports point."""

from support.devices import run_python


def test_the_sort_loads_no_file_format_and_no_window_system():
    loaded = set(run_python("import sys, splatview.sort; print(*sys.modules)").split())
    assert "splatview.sort.radix" in loaded
    assert not loaded & {"plyfile", "PIL", "glfw", "rendercanvas", "splatview.io", "splatview.viewer"}
