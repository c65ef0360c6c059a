"""The examples and the manual's programs, which check their own answers."""

import re
import runpy
from pathlib import Path

import lanework as lw
import pytest

PACKAGE = Path(__file__).parents[1]
MANUAL = ("calls", "file-format", "hashing", "python", "relational", "saves", "vectors")
PAGES = [PACKAGE.parents[1] / name for name in ("README.md", *(f"docs/{page}.md" for page in MANUAL))]
PROGRAMS = [
    pytest.param(program, id=f"{page.name}-{number}")
    for page in PAGES
    for number, program in enumerate(re.findall(r"```python\n(.*?)```", page.read_text(), re.DOTALL))
]


@pytest.mark.parametrize("program", PROGRAMS)
def test_the_manual(program, tmp_path, monkeypatch):
    if "cuda" in program or "cupy" in program:
        if lw.why_not_gpu():
            pytest.skip("needs a GPU")
        pytest.importorskip("cupy" if "cupy" in program else "torch")
    monkeypatch.chdir(tmp_path)
    Path("program.py").write_text(program)
    runpy.run_path("program.py")


def test_remapping_ids(capsys):
    runpy.run_path(str(PACKAGE / "examples/remap_ids.py"), run_name="__main__")
    assert "has its own row" in capsys.readouterr().out


def test_semantic_search(capsys):
    pytest.importorskip("sentence_transformers")
    example = runpy.run_path(str(PACKAGE / "examples/semantic_search.py"))
    try:
        model = example["load_model"]()
    except OSError as error:
        pytest.skip(f"the model can't be fetched: {error}")
    example["main"](model)
    assert "bread" in capsys.readouterr().out


def test_the_benchmark_runs_at_a_small_size(tmp_path):
    benchmark = runpy.run_path(str(PACKAGE / "benchmark.py"))
    benchmark["main"](["--size", "12", "--device", "cpu", "--json", str(tmp_path / "rows.jsonl")])
    assert '"python.get_1k@2^12"' in (tmp_path / "rows.jsonl").read_text()
