"""Moves the imports of a test that is added to a file up among the file's own."""

import ast
import re
import sys

_Import = ast.Import | ast.ImportFrom
_FUTURE, _STANDARD, _OTHER, _RELATIVE = range(4)


def hoist_imports(existing: str, code: str) -> tuple[str, str]:
    """The file with the imports that `code` begins with, unless it has them already; and `code` without them."""
    try:
        wanted = _leading_imports(code)
        _leading_imports(existing)
    except (SyntaxError, ValueError):
        # Indented methods do not parse by themselves, and have no imports above them.
        return existing, code
    statements = ast.parse(code).body
    if not wanted or len({statement.lineno for statement in statements}) < len(statements):
        return existing, code
    for statement in wanted:
        for alias in statement.names:
            existing = _with_import(existing, statement, alias)
    lines = code.split("\n")
    return existing, "\n".join(lines[: wanted[0].lineno - 1] + lines[wanted[-1].end_lineno :]).lstrip("\n")


def _leading_imports(source: str) -> list[_Import]:
    """Those before any other statement but the docstring. A later one may depend on what comes before it."""
    module = ast.parse(source)
    imports = []
    for statement in module.body[0 if ast.get_docstring(module) is None else 1 :]:
        if not isinstance(statement, _Import):
            break
        imports.append(statement)
    return imports


def _with_import(source: str, statement: _Import, alias: ast.alias) -> str:
    name = ast.unparse(alias)
    origin = _origin(statement)
    everything = [other for other in ast.parse(source).body if isinstance(other, _Import)]
    same_origin = [other for other in everything if _origin(other) == origin]
    if any(name == ast.unparse(present) for other in same_origin for present in other.names):
        return source

    lines = source.split("\n")
    for other in same_origin:
        is_plain_line = re.fullmatch(r"from \S+ import [\w, ]+", lines[other.lineno - 1])
        if is_plain_line and name != "*":
            names = sorted([name, *map(ast.unparse, other.names)])
            lines[other.lineno - 1] = f"{origin} {', '.join(names)}"
            return "\n".join(lines)
    lines.insert(_row_for(source, f"{origin} {name}"), f"{origin} {name}")
    return "\n".join(lines)


def _origin(statement: _Import) -> str:
    """The words before the names, such as `from shop.cart import`."""
    if isinstance(statement, ast.Import):
        return "import"
    return ast.unparse(statement).partition(" import ")[0] + " import"


def _row_for(source: str, new_line: str) -> int:
    """Where an import goes: in the usual order, which keeps a sorted file sorted."""
    module = ast.parse(source)
    leading = _leading_imports(source)
    everything = [statement for statement in module.body if isinstance(statement, _Import)]
    group, *_ = order = _order_of(new_line)
    if not everything or group == _FUTURE:
        return 0 if ast.get_docstring(module) is None else module.body[0].end_lineno or 0
    if len(leading) < len(everything):
        # Code among the imports may be there to make the later ones work, as by changing `sys.path`.
        return everything[-1].end_lineno or 0
    earlier = [other for other in leading if _order_of(ast.unparse(other)) < order]
    later = [other for other in leading if other not in earlier]
    ends_its_group = bool(earlier) and _order_of(ast.unparse(earlier[-1]))[0] == group
    if ends_its_group or not later:
        return earlier[-1].end_lineno or 0
    return later[0].lineno - 1


def _order_of(line: str) -> tuple[int, bool, str]:
    """An import's group, and its place in that, where `import x` comes before `from x import y`."""
    keyword, module, *_ = line.split()
    group = _OTHER
    if module == "__future__":
        group = _FUTURE
    elif module.startswith("."):
        group = _RELATIVE
    elif module.partition(".")[0] in sys.stdlib_module_names:
        group = _STANDARD
    return group, keyword == "from", module
