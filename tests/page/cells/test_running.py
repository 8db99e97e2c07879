"""Cells that run in the page."""

import base64
import gzip
import json
import re

from playwright.sync_api import expect

from tilewise.viz.render.page import player


def test_the_welcome_page_opens_on_a_kernel_that_can_be_broken(reader):
    cell = reader.open("welcome").locator("[data-cell]").first
    expect(cell.get_by_role("button", name="Run")).to_be_in_viewport(ratio=1)
    reader.replace(cell, "offsets < n", "offsets <= n")
    expect(reader.run(cell)).to_contain_text("cell 2, line 5: program 2 reads x_ptr[10]")
    expect(cell.locator(".cell-number")).to_have_text("cell 2")
    expect(cell.locator(".tw-headline")).to_contain_text("Program 2 reads past the end")
    reader.press(cell, "Reset")
    expect(cell.locator(".tw-headline")).to_have_text("Program 2 has 2 live lanes and 2 masked")


def test_a_cell_runs_with_the_edits_of_earlier_cells(reader):
    page = reader.open("01_grid")
    kernel, launch = (
        reader.cell(page, "def add_kernel"),
        reader.cell(page, "add_kernel[grid](x, y, out, n, BLOCK_SIZE=4)"),
    )
    figure = reader.cell(page, "viz.step_through(trace)")
    reader.replace(kernel, "x + y", "x - y")
    expect(reader.run(launch)).to_contain_text("[-100.0, -99.0,")

    reader.replace(kernel, "x - y, mask=mask", "x - y")
    expect(reader.run(figure, state="failed")).to_contain_text("program 2 writes out_ptr[10]")
    reader.press(kernel, "Reset")
    expect(reader.run(figure).locator("[data-figure=step-through] .tw-stage svg")).to_be_visible()
    expect(reader.run(launch, "print(add_one_block.__name__, n)")).to_have_text("add_one_block 10")
    reader.press(launch, "Reset")
    expect(launch.locator(".cell_output")).to_contain_text("[100.0, 101.0,")


def test_the_controls_of_explore_rerun_the_kernel_as_it_is_now(reader):
    page = reader.open("01_grid")
    cell = reader.cell(page, "tilewise.explore(")
    output = reader.run(cell)
    output.get_by_role("slider", name="n", exact=True).press("End")
    output.get_by_role("group", name="block_size").get_by_role("button", name="8").click()
    expect(output.locator(".tw-headline")).to_contain_text("3 programs write the 24 elements")

    reader.replace(reader.cell(page, "def add_kernel"), "offsets < n", "offsets <= n")
    output.get_by_role("slider", name="n", exact=True).press("ArrowLeft")
    expect(output).to_contain_text("program 2 reads x_ptr[23]")


def test_an_endless_loop_can_be_stopped_and_the_page_goes_on(reader):
    page = reader.open("01_grid")
    loop, waiting = reader.cell(page, "data_ptr()"), reader.cell(page, "def add_one_block")
    code = "print('begun', flush=True)\nwhile True:\n    pass"
    reader.write(loop, code)
    page.keyboard.press("Shift+Enter")
    expect(loop.locator(".cell_output")).to_have_text("begun")
    reader.press(waiting, "Run")
    expect(waiting.get_by_role("status")).to_contain_text("Waiting")
    reader.press(loop, "Stop")
    expect(loop.get_by_role("status")).to_have_text("Stopped.")
    expect(loop.get_by_role("button", name="Run")).to_be_focused()
    assert reader.code(loop) == code
    expect(waiting).to_have_attribute("data-state", "done")
    expect(waiting.locator(".cell_output")).to_contain_text("[100.0, 101.0,")


def test_a_failed_download_keeps_the_output_and_can_be_tried_again(reader):
    cell = reader.cell(reader.open("01_grid"), "data_ptr()")
    reader.context.route("**/run/*.bin", lambda route: route.abort())
    expect(reader.run(cell, "print(6 * 7)", state="stopped")).to_contain_text("4 bytes after")
    expect(cell.get_by_role("status")).to_contain_text("could not be downloaded")
    reader.context.unroute("**/run/*.bin")
    output = reader.run(cell)
    expect(output).to_have_text("42")

    markup = "<b id=made>bold</b>"
    reader.run(cell, f"class Rich:\n    def _repr_html_(self): return {markup!r}\nRich()")
    expect(cell.page.locator("#made")).to_have_count(0)
    reader.run(cell, f"print({markup!r})\nraise ValueError({markup!r})", state="failed")
    expect(output.locator("pre")).to_contain_text([markup, f"ValueError: {markup}"])
    expect(cell.page.locator("#made")).to_have_count(0)


def test_nothing_that_python_sends_can_run_or_load(reader):
    """The reader's code can take the worker over. Here a stand-in for its client sends the outputs."""
    address, script = f"{reader.site}/loaded", "window.ran = true"
    shapes = [
        ["rect", [[0, 0, 9, 9], [f"url({address}#a)", 0, 1], None, 0]],
        ["constructor", [["script", {}, script]]],
    ]
    drawing = {
        "width": 9,
        "heights": [9],
        "shapes": {"pieces": shapes, "hops": [[0, 1]]},
        "spots": {"hops": [[]]},
    }
    data = {"tree": 0, "wanted": [], "frames": [["Drawn", "", "", ""]], "wide": drawing, "narrow": drawing}
    frames, tag = base64.b64encode(gzip.compress(json.dumps(data).encode())).decode(), player()[0]
    html = (
        f'<p class="fixed-top" id="made" style="background: url({address})" onclick="{script}">words</p>'
        f'<img src="{address}" onerror="{script}"><script>{script}</script>'
        f'<style>@import "{address}";</style>'
        f'<a href="{address}">link</a><iframe src="{address}"></iframe><table background="{address}"></table>'
        f'<svg><image href="{address}"/></svg><{tag} data-frames="{frames}"></{tag}>'
    )
    outputs = [
        {"type": "html", "html": html},
        {"type": "verdict", "exercise": "vector-add", "status": "passed"},
    ]
    request = f"request(_, show) {{ {json.dumps(outputs)}.forEach(show); return {{ ok: true }}; }}"
    client = f"export class Runner {{ {request} }}"
    reader.context.route(
        "**/run/client.js", lambda route: route.fulfill(body=client, content_type="text/javascript")
    )

    cell = reader.open("playground").locator("[data-cell]")
    with reader.context.expect_event("weberror"):  # The player refuses the unknown shape.
        output = reader.run(cell)
    reader.problems.clear()
    expect(output.locator("svg > *")).to_have_count(1)
    expect(output.locator("svg rect")).not_to_have_attribute("fill", re.compile("url"))
    assert output.locator("p").evaluate("(p) => p.outerHTML") == '<p class="">words</p>'
    expect(output.locator("img, script, a, iframe, image, [background]")).to_have_count(0)
    assert cell.page.evaluate(
        "[window.ran, Object.keys(localStorage).filter((key) => /answer/.test(key))]"
    ) == [None, []]
    assert [url for url in reader.requests if url.startswith(address)] == []
