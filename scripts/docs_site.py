"""The MkDocs hook that completes the site: its home page, the API reference, the examples and the navigation.

`PUBLIC_NAMES` is the list of the public interface, which tests/test_public_interface.py holds the docs to.
"""

import importlib
import inspect
import re
from pathlib import Path

from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files

ROOT = Path(__file__).parent.parent
ALL = None  # stands for every name in a module's `__all__`

# The public modules, and their public names. Everything else may change without notice.
PUBLIC_NAMES: dict[str, list[str] | None] = {
    "splatview": ALL,
    "splatview.batch": ALL,
    "splatview.camera": ["bulk_sphere"],
    "splatview.demo": ["load_demo"],
    "splatview.edit": ALL,
    "splatview.gpu": ["open_device"],
    "splatview.paths": ["interpolate", "orbit"],
    "splatview.pygfx": ALL,
    "splatview.sort": ALL,
    "splatview.splats": ["Motion", "upright_transforms"],
    "splatview.testing": ALL,
    "splatview.video": ALL,
    "splatview.viewer.camera_path": ["CameraPath"],
    "splatview.viewer.editing.history": ["Edits"],
    "splatview.viewer.gui": ["Control", "Gui", "GuiEvent"],
    "splatview.viewer.scene_files": ["SceneFiles", "Source"],
    "splatview.viewer.sequence": ["Player"],
    "splatview.viewer.server": ["ServedCanvas"],
}
# Pages from outside docs/, with their names in the site.
ROOT_PAGES = {"README.md": "index.md", "CHANGELOG.md": "changelog.md"}


def public_names(module_name: str) -> list[str]:
    """Return the names that the reference shows for a public module."""
    module = importlib.import_module(module_name)
    names = PUBLIC_NAMES[module_name] or module.__all__
    return [name for name in names if not inspect.ismodule(getattr(module, name))]


def reference_pages() -> dict[str, str]:
    """Return the Markdown of each page of the reference, by its title.

    Each class of the main package has a page of its own, and each other module has one page.
    """
    package = importlib.import_module("splatview")
    pages, others = {}, []
    for name in public_names("splatview"):
        value = getattr(package, name)
        if inspect.isclass(value) and not issubclass(value, Exception):
            pages[name] = f"::: splatview.{name}\n    options: {{heading_level: 1, inherited_members: true}}"
        else:
            others.append(f"::: splatview.{name}")
    pages["Functions and errors"] = "\n\n".join(["# Functions and errors", *others])
    for module_name in list(PUBLIC_NAMES)[1:]:
        heading = f"::: {module_name}\n    options:\n      heading_level: 1\n      members: false"
        entries = [f"::: {module_name}.{name}" for name in public_names(module_name)]
        pages[module_name] = "\n\n".join([heading, *entries])
    return pages


def on_files(files: Files, config: MkDocsConfig) -> Files:
    """Add the pages that are not in docs/, and put every page in the navigation."""

    def add_page(uri: str, text: str) -> str:
        files.append(File.generated(config, uri, content=text))
        return uri

    for name, uri in ROOT_PAGES.items():
        if (ROOT / name).exists():
            add_page(uri, (ROOT / name).read_text(encoding="utf-8").replace("](docs/", "]("))
    for picture in [*ROOT.glob("assets/*.png"), *ROOT.glob("assets/*.jpg")]:
        files.append(File.generated(config, f"assets/{picture.name}", abs_src_path=str(picture)))

    listed = _pages_in(config.nav)
    unlisted = [page.src_uri for page in files.documentation_pages() if page.src_uri not in listed]
    reference = [
        {title: add_page(f"reference/{title.replace(' ', '-')}.md", text)}
        for title, text in reference_pages().items()
    ]
    examples = []
    for example in sorted(ROOT.glob("examples/*.py")):
        text = f"# {example.name}\n\n````python\n{example.read_text(encoding='utf-8')}````\n"
        examples.append({example.name: add_page(f"examples/{example.stem}.md", text)})
    if unlisted:
        config.nav.append({"More": unlisted})
    config.nav += [{"API reference": reference}, {"Examples": examples}]
    return files


def on_page_markdown(markdown: str, **_: object) -> str:
    """Point links that leave docs/ in the repository at the site's own copies of their targets."""
    for name, uri in ROOT_PAGES.items():
        markdown = re.sub(rf"\]\((\.\./)?{re.escape(name)}", f"]({uri}", markdown)
    markdown = re.sub(r"\]\((?:\.\./)?examples/(\w+)\.py\)", r"](examples/\1.md)", markdown)
    return markdown.replace("](../assets/", "](assets/")


def _pages_in(nav: object) -> list[str]:
    """Return the pages of a navigation tree."""
    if isinstance(nav, dict):
        return _pages_in(list(nav.values()))
    if isinstance(nav, list):
        return [page for item in nav for page in _pages_in(item)]
    return [str(nav)]
