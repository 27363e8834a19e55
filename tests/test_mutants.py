import ast

from benchmarks.mutants import draw
from benchmarks.mutation import planted

from gpu_conformance.paths import bundled
from gpu_conformance.target.file import load_target

CODE = "def f(found):\n    if found == 1:\n        found.clear()\n"
TEMPLATE = "kind: Role\nrules:\n  - {verbs: [get, list]}\nname: x\n"


def operator(folder):
    for name, text in {"reference_operator/f.py": CODE, "chart/templates/t.yaml": TEMPLATE}.items():
        (folder / name).parent.mkdir(parents=True)
        (folder / name).write_text(text)
    return folder


def test_a_seed_gives_the_same_small_mistakes_in_the_same_order(tmp_path):
    drawn = draw(operator(tmp_path), 1)

    assert drawn == draw(tmp_path, 1) != draw(tmp_path, 2)
    assert {
        CODE.replace("==", "!="),
        CODE.replace("found.clear()", "pass"),
        TEMPLATE.replace("get, ", ""),
        TEMPLATE.replace("name: x\n", ""),
    } <= {each.after for each in drawn}
    assert all(ast.parse(each.after) for each in drawn if each.file.suffix == ".py")
    assert all(each.after != each.before for each in drawn)


def test_a_mutant_is_planted_in_a_copy_that_its_target_file_names(tmp_path):
    mutant = next(each for each in draw(operator(tmp_path), 1) if each.file.suffix == ".yaml")

    target, folder = load_target(str(planted(mutant, tmp_path / "copy")))

    assert (folder / target.chart / "templates/t.yaml").read_text() == mutant.after
    assert not bundled("operator", mutant.file).exists()
