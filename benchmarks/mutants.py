"""Small mistakes in the reference operator, its agents and its chart, drawn by a seed."""

import ast
import difflib
import itertools
import random
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from cosmic_ray.mutating import mutate_code
from cosmic_ray.plugins import get_operator

# Cosmic Ray's other operators mostly raise a TypeError at once, which any check would see.
_OPERATORS = (
    *("AddNot", "ReplaceUnaryOperator_Delete_Not", "ReplaceAndWithOr", "ReplaceOrWithAnd"),
    *("ReplaceTrueWithFalse", "ReplaceFalseWithTrue", "NumberReplacer", "ZeroIterationForLoop"),
    *(
        f"ReplaceComparisonOperator_{pair}"
        for pair in ("Eq_NotEq", "NotEq_Eq", "Lt_LtE", "LtE_Lt", "Gt_GtE", "GtE_Gt")
    ),
)
_FIELD = re.compile(r"^ *(- )?[\w./-]+: \S.*\n", re.MULTILINE)
_LIST_ITEM = re.compile(r"(?<=[\[ ])[\w./-]+, (?=[^\[{\n]*\])")


@dataclass(frozen=True)
class Mutant:
    # Relative to the operator's folder.
    file: Path
    before: str
    after: str

    def diff(self) -> str:
        name, texts = str(self.file), (self.before, self.after)
        before, after = (text.splitlines(keepends=True) for text in texts)
        return "".join(difflib.unified_diff(before, after, name, name, n=2))


def draw(operator: Path, seed: int) -> list[Mutant]:
    """Every mutant once, in the order of that seed."""
    found: list[Mutant] = []
    sources = {"reference_operator/**/*.py": _of_python, "chart/templates/*.yaml": _of_template}
    for pattern, mutate in sources.items():
        for path in sorted(operator.glob(pattern)):
            text, file = path.read_text(encoding="utf-8"), path.relative_to(operator)
            found += (Mutant(file, text, each) for each in dict.fromkeys(mutate(text)))
    random.Random(seed).shuffle(found)
    return found


def _of_python(code: str) -> Iterator[str]:
    for name in _OPERATORS:
        operator = get_operator(f"core/{name}")()
        for occurrence in itertools.count():
            if (mutated := mutate_code(code, operator, occurrence)) is None:
                break
            yield mutated
    # Cosmic Ray leaves nothing out, and that is the commonest mistake.
    for node in ast.walk(ast.parse(code)):
        is_call = isinstance(node, ast.Expr) and isinstance(node.value, ast.Call | ast.Await)
        if isinstance(node, ast.stmt) and (is_call or _changes_in_place(node)):
            yield _without_statement(code, node)


def _changes_in_place(node: ast.stmt) -> bool:
    sets_item = isinstance(node, ast.Assign) and isinstance(node.targets[0], ast.Subscript)
    return sets_item or isinstance(node, ast.AugAssign)


def _without_statement(code: str, node: ast.stmt) -> str:
    lines = code.splitlines(keepends=True)
    lines[node.lineno - 1 : node.end_lineno] = [" " * node.col_offset + "pass\n"]
    return "".join(lines)


def _of_template(text: str) -> Iterator[str]:
    for found in (*_FIELD.finditer(text), *_LIST_ITEM.finditer(text)):
        if not found[0].lstrip(" -").startswith(("apiVersion:", "kind:")):
            yield text[: found.start()] + text[found.end() :]
