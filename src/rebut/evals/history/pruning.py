"""Cuts a file of Python tests down to some of them.

Its other tests take time, and what they import may not yet exist in an old commit, where the file would not load.
"""

import ast
from collections.abc import Collection, Iterable

_Function = ast.FunctionDef | ast.AsyncFunctionDef


def keep_only(source: str, tests: Collection[str]) -> str:
    """`source` without its other tests, and without the helpers and imports that only those use."""
    try:
        module = ast.parse(source)
    except (SyntaxError, ValueError):
        return source
    used_at_first = _names_used([module])
    holders: list[ast.Module | ast.ClassDef] = [node for node in module.body if isinstance(node, ast.ClassDef)]
    holders.append(module)
    for holder in holders:
        holder.body = [node for node in holder.body if not _is_other_test(node, tests)] or [ast.Pass()]
    # What nothing ever named is there for its effect, as `pytestmark` and an automatic fixture are.
    while _remove(module, used_at_first - _names_used([module]) - set(tests)):
        pass
    return ast.unparse(module) + "\n"


def _is_other_test(node: ast.stmt, tests: Collection[str]) -> bool:
    return isinstance(node, _Function) and node.name.startswith("test") and node.name not in tests


def _names_used(nodes: Iterable[ast.AST]) -> set[str]:
    """A fixture is named by a parameter, or in a string."""
    names = set()
    for node in (inner for outer in nodes for inner in ast.walk(outer)):
        if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load):
            names.add(node.id)
        elif isinstance(node, ast.arg):
            names.add(node.arg)
        elif isinstance(node, ast.Constant) and isinstance(node.value, str):
            names.add(node.value)
    return names


def _remove(module: ast.Module, unused: set[str]) -> bool:
    """Removes what defines or imports the `unused` names, and says whether there was any."""
    before = ast.dump(module)
    for node in module.body:
        if isinstance(node, ast.Import | ast.ImportFrom):
            node.names = [name for name in node.names if (name.asname or name.name.partition(".")[0]) not in unused]
    module.body = [node for node in module.body if _is_needed(node, unused)]
    return ast.dump(module) != before


def _is_needed(node: ast.stmt, unused: set[str]) -> bool:
    if isinstance(node, ast.Import | ast.ImportFrom):
        return bool(node.names)
    if isinstance(node, ast.ClassDef):
        has_tests = any(isinstance(inner, _Function) and inner.name.startswith("test") for inner in node.body)
        return has_tests or node.name not in unused
    if isinstance(node, _Function):
        return node.name not in unused or "autouse" in "".join(map(ast.dump, node.decorator_list))
    if isinstance(node, ast.Assign):
        return not all(isinstance(target, ast.Name) and target.id in unused for target in node.targets)
    return True
