"""The rules of the layout that import-linter cannot see."""

import ast
from collections import Counter
from pathlib import Path

import zonecast

MODULES = sorted(Path(zonecast.__file__).parent.rglob("*.py"))
PUBLIC_CLASSES = [
    node
    for module in MODULES
    for node in ast.parse(module.read_text(encoding="utf-8")).body
    if isinstance(node, ast.ClassDef) and not node.name.startswith("_")
]
MOST_MODULES = 15


def test_no_public_class_name_means_two_things():
    counts = Counter(node.name for node in PUBLIC_CLASSES)
    assert counts["SteppedSite"] == 1
    assert [name for name, count in counts.items() if count > 1] == []


def test_each_public_class_says_what_it_is():
    assert [node.name for node in PUBLIC_CLASSES if not ast.get_docstring(node)] == []


def test_no_folder_is_a_heap():
    counts = Counter(module.parent for module in MODULES if module.name != "__init__.py")
    assert [folder.name for folder, count in counts.items() if count > MOST_MODULES] == []
