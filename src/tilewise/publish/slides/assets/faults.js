// Turns to a slide, and returns what is wrong with it. Lengths are in the slide's own pixels.
async ({ index, smallestDrawing, smallestLabel }) => {
  Reveal.slide(index);
  // A figure chooses its layout in the frame after it is first given a width.
  for (let frame = 0; frame < 3; frame++) await new Promise(requestAnimationFrame);
  const slide = Reveal.getCurrentSlide();
  const faults = new Set();
  const report = (what, side, pixels) => pixels > 1.5 && faults.add(`${what} is ${Math.ceil(pixels)} px too ${side}`);
  const keepInside = (what, parts, frame) => {
    const limit = frame.getBoundingClientRect();
    const boxes = parts.map((part) => part.getBoundingClientRect()).filter((box) => box.width && box.height);
    const excess = (amount) => Math.max(0, ...boxes.map(amount)) / Reveal.getScale();
    report(what, "tall", excess((box) => Math.max(box.bottom - limit.bottom, limit.top - box.top)));
    report(what, "wide", excess((box) => Math.max(box.right - limit.right, limit.left - box.left)));
  };

  const title = slide.querySelector("h1, h2");
  const words = document.createRange();
  words.selectNodeContents(title);
  keepInside("the title", [words], title);
  for (const column of slide.querySelectorAll(".column")) {
    keepInside("the body", [...column.children, ...column.querySelectorAll("table, mjx-container > svg")], column);
    for (const block of column.querySelectorAll("p, li, blockquote, .line")) {
      report("a line", "wide", block.scrollWidth - block.clientWidth);
    }
  }
  if (slide.querySelector(".maths:not(:has(svg)), [data-mjx-error], .maths [fill=red]")) {
    faults.add("a formula was not typeset");
  }
  for (const figure of slide.querySelectorAll(".tw-figure")) {
    keepInside("a figure", [...figure.shadowRoot.querySelectorAll("figure > *, button")], figure);
    const drawing = figure.shadowRoot.querySelector(".tw-stage svg");
    const { width, height } = drawing.viewBox.baseVal;
    const scale = Math.min(drawing.clientWidth / width, drawing.clientHeight / height);
    const labels = [...drawing.querySelectorAll("text")].filter((label) => label.textContent.trim());
    for (const label of [...labels, ...figure.shadowRoot.querySelectorAll("figure > div:not(.tw-stage), button")]) {
      const size = parseFloat(getComputedStyle(label).fontSize) * (labels.includes(label) ? scale : 1);
      if (size < smallestLabel - 0.05) faults.add(`a figure has a label of ${Math.floor(size)} px`);
    }
    // Letters fill about the middle 60% of a line's height.
    const inks = labels.filter((label) => !label.hasAttribute("transform")).map((label) => {
      const { x, y, width, height } = label.getBBox();
      return { text: label.textContent, left: x, right: x + width, top: y + 0.2 * height, bottom: y + 0.8 * height };
    });
    const meets = (a, b) => a !== b && Math.min(a.right - b.left, b.right - a.left, a.bottom - b.top, b.bottom - a.top) > 1;
    const clash = inks.find((a) => inks.some((b) => meets(a, b)));
    if (clash) faults.add(`a figure's label "${clash.text}" runs into "${inks.find((b) => meets(clash, b)).text}"`);
    // A drawing that has the whole height to itself can be given no more.
    if (scale < smallestDrawing && drawing.clientHeight < slide.querySelector(".body").clientHeight - 1) {
      faults.add(`a figure is squeezed to ${Math.round(100 * scale)}% of its size in the book`);
    }
  }
  return [...faults].map((fault) => `${slide.dataset.source}: slide ${index + 1}: ${fault}`);
}
