"""The joining of the dashboard's modules. The browser tests run what it makes of the real ones."""

import runpy
from pathlib import Path

import pytest

pytestmark = pytest.mark.once

join_modules = runpy.run_path(str(Path(__file__).parents[2] / "web/pack.py"))["join_modules"]


def test_each_module_comes_once_and_before_those_that_import_it():
    files = {
        "main.js": 'import { b } from "./views/b.js";\nimport {\n  a as c,\n} from "./a.js";\n',
        "views/b.js": 'import { a } from "../a.js";\nexport class b {}\n',
        "a.js": "export async function a() {}\nexport const z = 1;\nconst hidden = 2;\n",
    }
    assert join_modules(files, "main.js").splitlines() == [
        "const $modules = {};",
        "{ // a.js",
        "async function a() {}",
        "const z = 1;",
        "const hidden = 2;",
        '$modules["a.js"] = { a, z };',
        "}",
        "{ // views/b.js",
        'const { a } = $modules["a.js"];',
        "class b {}",
        '$modules["views/b.js"] = { b };',
        "}",
        "{ // main.js",
        'const { b } = $modules["views/b.js"];',
        "const {",
        "  a: c,",
        '} = $modules["a.js"];',
        '$modules["main.js"] = {  };',
        "}",
    ]


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ('import { a } from "./main.js";', "circle: main.js > main.js"),
        ('import * as all from "./a.js";', "cannot be packed: import"),
        ("export let changes = 0;", "cannot be packed: export let"),
        ('const end = "</SCRIPT>";', "cannot be packed: const end"),
    ],
)
def test_what_would_change_its_meaning_is_refused(source, cause):
    with pytest.raises(ValueError, match=cause):
        join_modules({"main.js": source}, "main.js")
