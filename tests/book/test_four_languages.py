"""Chapter 17 uses every toolchain, so it must also run where there is none."""

import re

import jupytext
import nbclient
import nbformat


def test_it_runs_with_no_compiler_and_no_tilelang(pytestconfig, monkeypatch, tmp_path):
    monkeypatch.setenv("CXX", str(tmp_path / "missing"))
    monkeypatch.setenv("TILEWISE_BACKEND", "emulator")
    notebook = jupytext.read(pytestconfig.rootpath / "book/17_four_languages.md")
    notebook.cells.insert(0, nbformat.v4.new_code_cell("import sys\nsys.modules['tilelang'] = None"))
    nbclient.execute(notebook, cwd=str(tmp_path), kernel_name="python3", timeout=None, startup_timeout=600)

    code = [cell for cell in notebook.cells if cell.cell_type == "code"]
    outputs = [output for cell in code for output in cell.outputs]
    assert [output for output in outputs if output.get("name") == "stderr"] == []
    said = "".join(output.get("text", "") for output in outputs)
    assert "TileLang is not installed" in said
    assert "no compiler" in said
    assert [said.count(f"Right on all 16 awkward cases of {op}") for op in ("add", "gelu")] == [3, 3]
    assert said.count("120,000 bytes") == 3
    drawing = [cell for cell in code if "viz." in cell.source]
    assert [re.search(r"viz\.(\w+)", cell.source)[1] for cell in drawing] == ["duties", "standings"]
    for cell in drawing:
        assert "tw-figure" in cell.outputs[-1].get("data", {}).get("text/html", ""), cell.source
