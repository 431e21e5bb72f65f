"""The tokens of code in a language that has a grammar, less what formatters add and remove."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from tree_sitter import Node, Parser

from rebut.repo.symbols.languages import Language, load
from rebut.repo.tokens.model import CLOSERS, OPENERS, Token, add_indented_depths, indentation_of

_STRING = re.compile(
    r"(?:template_|system_lib_)?string|\w*(?:string|char|character|rune)_literal"
    r"|regex|heredoc_body|text_block|subshell|delimited_symbol"
)
_QUOTED = re.compile(r"""(?P<prefix>[a-zA-Z]{0,2})(?P<mark>"{3}|'{3}|["'])(?P<content>.*)(?P=mark)""", re.DOTALL)
_LITERAL_OR_COMMENT = re.compile(r"""(?P<literal>"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])')|//.*""", re.DOTALL)
_QUOTATION_MARKS = ("'", '"', "string_start", "string_end")
# A line break between two parts of one of these does not end it.
_EXPRESSION = re.compile(
    r"\w*(?:expression|operator|assignment|call|binary|declarator|access|invocation|comprehension)"
    r"|attribute|pair|keyword_argument|concatenated_string|conditional|lambda|arrow_function|let_declaration"
)
_BLOCK = re.compile(r"\w*(?:block|body|compound_statement|declaration_list|switch_statement|select_statement)")
_OPTIONAL_SEMICOLONS = ("python", "javascript", "go", "ruby")
# Where semicolons are optional, what follows one of these on the next line is another statement.
_ENDED_BY_A_LINE = ("return", "yield", "raise", "break", "continue")
_BEFORE_A_VALUE = re.compile(r"[-+*/|&]?=|=>|:=|[(\[,:;]|return|assert")
_BEFORE_A_CONDITION = ("if", "elif", "while")
_AFTER_A_VALUE = (*CLOSERS, ",", ";", ":")
_NEEDS_ITS_PARENTHESES = ("sequence_expression", "comma_expression", "object", "yield")
# In these, one item with a comma after it is not the same as the item alone.
_TUPLES = ("tuple", "tuple_pattern", "subscript", "tuple_expression", "tuple_type")


@dataclass(slots=True, kw_only=True)
class _Leaf:
    """A token, with its place in the syntax tree."""

    token: Token
    node: Node
    parent: Node
    follows_break: bool
    """It is on a later line than the token before it, and no expression holds both."""
    is_string: bool


def parsed_tokens(language: Language, text: str) -> list[Token]:
    """`text` may be a few lines out of a file, which do not parse."""
    grammar, _ = load(language)
    source = text.encode(errors="replace")
    leaves = list(_leaves(Parser(grammar).parse(source).root_node, source, language.family))
    leaves = _without_spare_separators(leaves, language.family)
    leaves = _without_spare_brackets(leaves, language.family)
    _mark_structure(leaves, language.family)
    tokens = _with_strings_joined(leaves) if language.family == "python" else [leaf.token for leaf in leaves]
    add_indented_depths(tokens)
    return tokens


def _leaves(root: Node, source: bytes, family: str) -> Iterator[_Leaf]:
    lines = source.decode().split("\n")
    last_line = 0
    # The smallest node that holds both the last token and the next, with its level in the tree.
    joint: tuple[int, Node] | None = None
    stack = [(child, root, 0) for child in reversed(root.children)]
    while stack:
        node, parent, level = stack.pop()
        if joint is None or level < joint[0]:
            joint = (level, parent)
        if _is_comment(node, parent, source, family):
            continue
        is_string = node.is_named and bool(_STRING.fullmatch(node.type))
        if node.child_count and not is_string and not _has_text_of_its_own(node, source):
            stack += [(child, node, level + 1) for child in reversed(node.children)]
            continue
        written = source[node.start_byte : node.end_byte].decode(errors="replace")
        if not written.strip():
            continue
        first_line = node.start_point[0] + 1 + written[: len(written) - len(written.lstrip())].count("\n")
        begins_line = first_line > last_line
        last_line = first_line + written.strip().count("\n")
        token = Token(
            text=_plain_string(_with_plain_interpolations(node, source), family)
            if is_string
            else _plain_leaf(node, written),
            first_line=first_line,
            last_line=last_line,
            column=indentation_of(lines[first_line - 1]) if begins_line else None,
        )
        follows_break = begins_line and not _EXPRESSION.fullmatch(joint[1].type)
        yield _Leaf(token=token, node=node, parent=parent, follows_break=follows_break, is_string=is_string)
        joint = None


def _is_comment(node: Node, parent: Node, source: bytes, family: str) -> bool:
    # Go's compiler obeys these.
    if family == "go" and source.startswith(b"//go:", node.start_byte):
        return False
    if node.type.endswith(("comment", "line_continuation")):
        return True
    if family != "python" or node.type != "string" or not source.endswith((b'"""', b"'''"), 0, node.end_byte):
        return False
    return parent.type == "expression_statement" and parent.child_count == 1


def _has_text_of_its_own(node: Node, source: bytes) -> bool:
    """Whether it has characters that none of its children has. Those must not be lost."""
    position = node.start_byte
    for child in node.children:
        if source[position : child.start_byte].strip(b" \t\n\f\\"):
            return True
        position = child.end_byte
    return bool(source[position : node.end_byte].strip(b" \t\n\f\\"))


def _plain_leaf(node: Node, written: str) -> str:
    if node.type == "jsx_text":
        return " ".join(written.split())
    if node.type == "preproc_arg":
        value = _LITERAL_OR_COMMENT.sub(r"\g<literal>", written)
        return value.strip() if '"' in value else " ".join(value.replace("\\\n", " ").split())
    return written.strip()


def _with_plain_interpolations(node: Node, source: bytes) -> str:
    """A string, with double quotes around the strings in any code that is inside it. Formatters change those too."""
    written = bytearray(source[node.start_byte : node.end_byte])
    inner = [child for child in node.children if child.type in ("interpolation", "template_substitution")]
    while inner:
        child = inner.pop()
        inner += child.children
        if child.type in _QUOTATION_MARKS:
            mark = slice(child.start_byte - node.start_byte, child.end_byte - node.start_byte)
            written[mark] = written[mark].replace(b"'", b'"')
    return written.decode(errors="replace")


def _plain_string(written: str, family: str) -> str:
    """In double quotes, where single ones mean the same."""
    quoted = _QUOTED.fullmatch(written)
    if not quoted or family not in ("python", "javascript", "ruby"):
        return written
    if family == "ruby" and re.search(r"[\\#]", written):
        return written
    prefix = quoted["prefix"].lower().replace("u", "")
    content = quoted["content"]
    if "r" not in prefix:
        content = re.sub(r"""(\\\\)|\\(["'])""", r"\1\2", content)
    return f'{prefix}"{content}"'


def _without_spare_brackets(leaves: list[_Leaf], family: str) -> list[_Leaf]:
    """Drops those around a whole value, which formatters add in order to wrap it."""
    opened = []
    spare = set()
    for index, leaf in enumerate(leaves):
        if leaf.token.text in ("(", "{"):
            opened.append(index)
        elif leaf.token.text in (")", "}") and opened:
            opener = opened.pop()
            if opener + 1 < index and _are_spare(leaves, opener, index, family):
                spare |= {opener, index}
                # Their lines still belong to the value.
                first, last = leaves[opener + 1], leaves[index - 1]
                first.follows_break = leaves[opener].follows_break
                first.token.first_line = leaves[opener].token.first_line
                first.token.column = leaves[opener].token.column
                last.token.last_line = leaf.token.last_line
    return [leaf for index, leaf in enumerate(leaves) if index not in spare]


def _are_spare(leaves: list[_Leaf], opener: int, closer: int, family: str) -> bool:
    parent = leaves[opener].parent
    before = leaves[opener - 1].token.text if opener else ""
    after = leaves[closer + 1] if closer + 1 < len(leaves) else None
    if leaves[opener].token.text == "{":
        return family == "rust" and _is_one_rust_value(parent) and leaves[closer - 1].token.text != ";"
    if parent.type in ("import_from_statement", "with_clause"):
        return True
    if parent.type == "formal_parameters":
        return closer == opener + 2 and after is not None and after.token.text == "=>"
    if parent.type != "parenthesized_expression":
        return False
    if any(child.type in _NEEDS_ITS_PARENTHESES for child in parent.children):
        return False
    is_condition = family == "python" and before in _BEFORE_A_CONDITION
    starts_value = is_condition or bool(_BEFORE_A_VALUE.fullmatch(before))
    return starts_value and (after is None or after.follows_break or after.token.text in _AFTER_A_VALUE)


def _is_one_rust_value(block: Node) -> bool:
    """Whether it is the body of a closure or of a match's arm, with one thing in it."""
    if block.type != "block" or block.parent is None or block.parent.type not in ("closure_expression", "match_arm"):
        return False
    return sum(not child.is_extra for child in block.named_children) == 1


def _without_spare_separators(leaves: list[_Leaf], family: str) -> list[_Leaf]:
    """Drops a comma after the last item, and a semicolon that the end of its line makes needless."""
    kept: list[_Leaf] = []
    for index, leaf in enumerate(leaves):
        after = leaves[index + 1] if index + 1 < len(leaves) else None
        if kept and (_is_trailing_comma(leaf, kept[-1], after) or _is_spare_semicolon(leaf, after, family)):
            kept[-1].token.last_line = leaf.token.last_line
        else:
            kept.append(leaf)
    return kept


def _is_trailing_comma(leaf: _Leaf, before: _Leaf, after: _Leaf | None) -> bool:
    if leaf.token.text != "," or after is None:
        return False
    # An arm needs one only when it has no braces.
    if leaf.parent.type == "match_arm":
        return True
    if after.token.text not in (*CLOSERS, ">"):
        return False
    if leaf.parent.type in _TUPLES:
        return sum(child.type == "," for child in leaf.parent.children) > 1
    return before.token.text not in (",", "[")


def _is_spare_semicolon(leaf: _Leaf, after: _Leaf | None, family: str) -> bool:
    if leaf.token.text != ";" or family not in _OPTIONAL_SEMICOLONS or leaf.parent.type == "empty_statement":
        return False
    return after is None or after.follows_break or after.token.text == "}"


def _mark_structure(leaves: list[_Leaf], family: str) -> None:
    # For each block that is open, how many brackets its current statement has open.
    brackets = [0]
    before = ""
    for index, leaf in enumerate(leaves):
        token = leaf.token
        text = token.text
        # Outside brackets, a comma in Python makes a tuple of what stands around it.
        is_in_list = brackets[-1] > 0 or family != "python"
        separators = (";", ",") if is_in_list else (";",)
        token.is_edge = leaf.follows_break or before in (*OPENERS, *separators) or text in (*CLOSERS, *separators)
        opens_block = text == "{" and bool(_BLOCK.fullmatch(leaf.parent.type))
        # The brace may stand on either line. In Ruby, a block is a part of the call before it.
        token.is_edge |= opens_block and family != "ruby"
        token.indent_matters = family == "python" and leaf.follows_break and not brackets[-1]
        if family in _OPTIONAL_SEMICOLONS and text in _ENDED_BY_A_LINE and _ends_statement(leaves, index):
            token.text += ";"

        if text in CLOSERS and brackets[-1]:
            brackets[-1] -= 1
        elif text == "}" and len(brackets) > 1:
            brackets.pop()
        token.depth = brackets[-1]
        if opens_block:
            brackets.append(0)
        elif text in OPENERS:
            brackets[-1] += 1
        before = text


def _ends_statement(leaves: list[_Leaf], index: int) -> bool:
    return index + 1 == len(leaves) or leaves[index + 1].follows_break or leaves[index + 1].token.text == "}"


def _with_strings_joined(leaves: list[_Leaf]) -> list[Token]:
    """Python reads `"a" "b"` as `"ab"`, and formatters turn each into the other."""
    tokens: list[Token] = []
    for before, leaf in zip([None, *leaves], leaves, strict=False):
        prefix, _, rest = leaf.token.text.partition('"')
        is_later_part = before is not None and before.is_string and leaf.is_string and not leaf.token.is_edge
        if is_later_part and tokens[-1].text.startswith(f'{prefix}"'):
            tokens[-1].text = tokens[-1].text.removesuffix('"') + rest
            tokens[-1].last_line = leaf.token.last_line
        else:
            tokens.append(leaf.token)
    return tokens
