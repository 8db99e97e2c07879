// For page_speed.py: presses a cell's Run, and resolves to the seconds until its output is drawn.
async (cell) => {
  for (const fold of document.querySelectorAll("details")) {
    fold.open ||= fold.contains(cell.querySelector(".cell-tools"));
  }
  cell.scrollIntoView({ behavior: "instant" });
  delete cell.dataset.state;
  const start = performance.now();
  cell.querySelector("[data-action=run]").click();
  const isBusy = () =>
    [undefined, "running"].includes(cell.dataset.state) || cell.querySelector(".tw-figure:not([data-ready])");
  while (isBusy()) await new Promise((resume) => setTimeout(resume, 10));
  await new Promise(requestAnimationFrame);
  return (performance.now() - start) / 1000;
}
