"""The kinds of indirect link that bring code beside a change, and the kinds of namesake that do not."""

import pytest
from changes import changed, context_of, steps

from rebut.context.change import context_for_change
from rebut.core.settings import Paths
from rebut.repo.snapshots.snapshot import Snapshot
from rebut.repo.snapshots.sources import Sources
from rebut.repo.symbols.source import parse


def shown_for(files, path, old, new):
    """Each passage that is shown when `old` becomes `new` in one file, by its reason."""
    assert old in files[path]
    _, context = context_of(files, {path: files[path].replace(old, new)})
    return [(passage.reason, passage.text) for passage in context.found]


def text_of(shown):
    return "\n".join(text for _, text in shown)


def test_a_call_on_a_value_of_unknown_type_brings_the_override_that_differs_most_first(project):
    plain = "".join(
        f"class Plain{n}(Widget):\n    def attach(self, owner):\n        self.owner = 0\n" for n in range(5)
    )
    widgets = (
        f"class Widget:\n    def attach(self, owner):\n        self.owner = owner\n{plain}"
        "class Clock(Widget):\n    def attach(self, owner):\n        self.zone = owner.theme.region or find(UTC)\n"
        "class Trailer:\n    def attach(self, owner):\n        hitch(owner.bar, chain, lights, brakes, plate)\n"
    )
    files = {"widgets.py": widgets, "panel.py": "def fill(parts):\n    pass\n"}

    shown = shown_for(files, "panel.py", "pass", "parts[0].attach(parts)")

    assert shown[0][0] == "the call of attach may run Clock.attach"
    assert "hitch" not in text_of(shown)


def test_a_call_through_a_go_interface_brings_the_methods_of_that_name(project):
    kinds = "".join(f"func (s Kind{n}) Area() int {{ return 0 }}\n" for n in range(4))
    shapes = f"package a\ntype Shape interface {{\n\tArea() int\n}}\n{kinds}"
    shapes += "func (s Ring) Area() int { return disc(s.outer) - hole(s.inner, s.wall) }\n"
    files = {"a/shapes.go": shapes, "a/sum.go": "package a\nfunc Sum(x Shape) int {\n\treturn 0\n}\n"}

    assert "s.outer" in text_of(shown_for(files, "a/sum.go", "return 0", "return x.Area()"))


@pytest.mark.parametrize(
    "entry",
    [
        "addRule('POSTCODE',\n  '[0-9]{5}')",
        "rules[keys.POSTCODE] =\n  '[0-9]{5}'",
        "keys.POSTCODE =\n  '[0-9]{5}'",
        "const all = {\n  POSTCODE:\n    '[0-9]{5}',\n}",
    ],
)
def test_a_name_with_no_definition_brings_its_entry_in_an_imported_file(project, entry):
    files = {
        "rules.js": f"{entry}\n\naddRule('PHONE', 'plus')\n",
        "other.js": "addRule('POSTCODE', 'unrelated')\n",
        "form.js": "const { keys } = require('./rules')\nfunction check (text) {\n  return true\n}\n",
    }

    shown = shown_for(files, "form.js", "true", "text.match(keys.POSTCODE)")

    assert shown == [("the change uses POSTCODE", entry)]


def test_a_decorator_or_a_command_line_option_registers_a_name(project):
    files = {
        "jobs.py": "@job('purge')\ndef remove_old():\n    drop()\n",
        "app.py": "import jobs\ndef flags(parser):\n    parser.add_argument('--max-age', default=None)\n"
        "    log('max_age', 1)\n\n\n\n\ndef start(args, queue):\n    pass\n",
    }

    text = text_of(shown_for(files, "app.py", "pass", "queue.purge(args.max_age)"))

    assert "def remove_old" in text
    assert "default=None" in text
    assert "log(" not in text


LAYERS = {
    "codes.py": "DIGIT = '[0-9]'\nAREA = DIGIT * 3\nPHONE = AREA + '-'\nOTHER = 1\n",
    "store.py": "def save(row):\n    return flush(row)\n\n\ndef flush(row):\n    return row.id\n",
    "form.py": "from codes import PHONE\nfrom store import save\n\n\ndef check(text):\n    pass\n",
}


def test_a_constants_parts_and_a_callees_callee_cost_no_second_search(project, monkeypatch):
    searches = []
    search = Snapshot.files_containing
    monkeypatch.setattr(Snapshot, "files_containing", lambda *given: searches.append(given) or search(*given))
    edit = {"form.py": LAYERS["form.py"].replace("pass", "save(PHONE)")}

    with changed(LAYERS, edit) as (snapshot, base, files):
        context = context_for_change(snapshot, base, files, Sources(), Paths())

    assert {passage.reason for passage in context.found} == {
        "the change calls save",
        "save calls flush",
        "the change uses PHONE",
        "PHONE uses AREA",
        "AREA uses DIGIT",
    }
    assert len(searches) == 1


@pytest.mark.parametrize(
    ("code", "call"),
    [
        ("def send(row, pack=to_bytes):\n    pass\n", "pack(row)"),
        ("DEFAULTS = {'pack': to_bytes}\n\n\n\n\ndef send(rows, pack):\n    pass\n", "map(pack, rows)"),
        (
            "class Wire:\n    def __init__(self, given):\n        self.pack = given or to_bytes\n\n"
            "    def send(self, row):\n        pass\n",
            "self.pack(row)",
        ),
    ],
)
def test_a_parameter_option_or_field_brings_the_function_that_it_is_set_to(project, code, call):
    files = {"codec.py": "def to_bytes(row):\n    return row.raw\n", "wire.py": f"from codec import to_bytes\n{code}"}

    assert "return row.raw" in text_of(shown_for(files, "wire.py", "pass", call))


def test_a_callee_that_does_not_fit_is_shown_by_its_start(project):
    body = "".join(f"    total_{n} = {' + '.join(['argument'] * 40)}\n" for n in range(45))
    files = {"big.py": f"def work(argument):\n{body}", "a.py": "from big import work\ndef go():\n    pass\n"}

    ((reason, text),) = shown_for(files, "a.py", "pass", "work(None)")

    assert reason == "the change calls work; runs to line 46"
    assert text.startswith("def work(argument):\n    total_0")


def test_a_long_function_gets_what_follows_the_window_and_where_the_changed_variable_is_used(project):
    files = {"a.py": f"def run(argument):\n    limit = 1\n{steps(300)}    return 10 / limit\n"}

    text = text_of(shown_for(files, "a.py", "limit = 1", "limit = 0"))

    assert "step_30(" in text
    assert "step_150(" not in text
    assert "10 / limit" in text


@pytest.mark.parametrize(
    ("path", "code"),
    [
        ("a.py", "def f(first):\n    return first\n"),
        ("a.py", "def f(rows):\n    for first, _ in rows: pass\n    return first(1)\n"),
        ("a.js", "function f ({ first }) {\n  return first\n}\n"),
        ("a.ts", "function f (first?: number) {\n  return first\n}\n"),
        ("a.go", "func f() int {\n\tfirst, _ := g()\n\treturn first\n}\n"),
        ("a.rs", "fn f() {\n    let mut first = 1;\n    first\n}\n"),
        ("A.java", "class A { int f(int first) {\n    return first;\n} }\n"),
        ("a.c", "int f(char *first) {\n    return first;\n}\n"),
        ("a.rb", "def f(first)\n  first\nend\n"),
    ],
)
def test_a_parameter_or_a_variable_is_local_only_in_its_function(path, code):
    file = parse(path, code + "first\n")
    *_, inside, outside = file.uses("first")

    assert file.is_local(inside)
    assert not file.is_local(outside._replace(role="read"))


@pytest.mark.parametrize(
    ("path", "code"),
    [
        ("a.rs", "fn f() {\n    let first = first(1);\n}\n"),
        ("a.py", "def f():\n    global first\n    first = 1\n    return first\n"),
        ("a.js", "function f () {\n  const first = () => 1\n  return first()\n}\n"),
        ("A.java", "class A { int f(int first) {\n    return first();\n} }\n"),
    ],
)
def test_what_only_looks_local(path, code):
    file = parse(path, code)

    assert not file.is_local(file.uses("first")[-1])


def test_a_local_a_key_and_a_built_in_member_bring_no_namesake(project):
    files = {
        "list.js": "function first (rows) { return rows[0] }\nfunction strict () { return 1 }\n\n\n\n\n"
        "function pick (first, rows) {\n  return 0\n}\n",
        "queue.js": "function empty (jobs) {\n  jobs.length = 0\n}\n",
    }

    assert shown_for(files, "list.js", "return 0", "return { strict: first + rows.length }") == []


def test_exports_and_bundles_are_not_shown_as_users(project):
    files = {
        "total.js": "function total (rows) {\n  return 0\n}\n\n\n\n\nmodule.exports = total\n",
        "index.js": "const total = require('./total')\nmodule.exports = {\n  total,\n}\ntotal()\n",
        "dist/all.js": "const total = require('../total')\nfunction a () { return total([]) }\n",
        "packed.js": f"const total = require('./total')\nfunction b () {{ {'total([]);' * 60} }}\n",
        "till.js": "const total = require('./total')\nfunction pay () { return total([]) }\n",
    }

    assert [reason for reason, _ in shown_for(files, "total.js", "0", "1")] == ["pay calls total"]


def test_an_alias_gives_way_to_what_it_names_and_a_stub_to_its_override(project):
    essay = "".join(f"        Paragraph {n}.\n" for n in range(20))
    files = {
        "kinds.py": "def to_text(value):\n    return str(value)\n\n\ntext = to_text\n\n\n"
        'class Sink:\n    def drain(self):\n        """Empties it."""\n        raise NotImplementedError\n\n\n'
        f'class Pipe(Sink):\n    def drain(self):\n        """Empties it.\n{essay}        """\n        return 7\n',
        "a.py": "from kinds import text\ndef go(out):\n    pass\n",
    }

    shown = shown_for(files, "a.py", "pass", "text(out.drain())")

    assert "the change calls text, which is to_text" in dict(shown)
    assert "return 7" in text_of(shown)
    assert not any(noise in text_of(shown) for noise in ("text = to_text", "NotImplementedError", "Paragraph"))


def test_an_enum_member_is_shown_only_if_it_has_a_value_of_its_own(project):
    files = {
        "kinds.py": "from enum import Enum, auto\n\n\nclass Kind(Enum):\n    PLUS = auto()\n\n\n"
        "class Limit(Enum):\n    DAILY = 86_400\n",
        "a.py": "from kinds import Kind, Limit\ndef go():\n    pass\n",
    }

    reasons = dict(shown_for(files, "a.py", "pass", "return Kind.PLUS, Limit.DAILY"))

    assert "86_400" in "".join(reasons.values())
    assert "the change uses PLUS" not in reasons


def test_a_metaclass_is_not_a_base():
    file = parse("a.py", "class Cart(Basket, metaclass=kinds.Meta):\n    pass\n")

    assert [use.role for name in ("Basket", "Meta") for use in file.uses(name)] == ["base", "read"]


def test_a_librarys_method_does_not_bring_a_field_of_that_name(project):
    files = {"votes.py": "class Vote:\n    sample: str\n", "a.py": "import votes\ndef go(dice):\n    pass\n"}

    assert shown_for(files, "a.py", "pass", "dice.sample()") == []
