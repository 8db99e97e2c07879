// A figure is drawn for a page. This raises its labels to a size that the back row can read.
// A label grows from its anchor. Where that would take it into its neighbour or out of its cell, it is set narrower.

const LABEL_PIXELS = 18;
const LABEL_GAP = 3;

function enlargeLabels(drawing) {
  const { width, height } = drawing.viewBox.baseVal;
  const size = LABEL_PIXELS / Math.min(drawing.clientWidth / width, drawing.clientHeight / height);
  if (!Number.isFinite(size) || drawing.labelSize === size) return;
  drawing.labelSize = size;

  const edges = ({ x, y, width, height }) => ({ left: x, right: x + width, top: y, bottom: y + height });
  // Each is measured once, as it was drawn.
  drawing.labels ??= [...drawing.querySelectorAll("text")].map((node) => {
    const drawn = Number(node.getAttribute("font-size"));
    const middle = Number(node.getAttribute("y")) - 0.35 * drawn;
    return { node, drawn, middle, turned: node.hasAttribute("transform"), ...edges(node.getBBox()) };
  });
  // A small path is a legend's swatch or an arrow. A large one is a curve, whose box is mostly empty.
  drawing.boxes ??= [...drawing.querySelectorAll(":scope > :is(rect:not(.tw-spot), path)")]
    .map((node) => [node, node.getBBox()])
    .filter(([node, box]) => node.tagName === "rect" || Math.max(box.width, box.height) < 30)
    .map(([, box]) => edges(box));

  for (const label of drawing.labels) {
    const { node, drawn, middle } = label;
    node.removeAttribute("textLength");
    node.setAttribute("font-size", Math.max(size, drawn));
    if (label.turned) continue;
    node.setAttribute("y", middle + 0.35 * Math.max(size, drawn));
    const room = roomFor(label, drawing, size);
    if (size > drawn && ((label.right - label.left) * size) / drawn > room) {
      node.setAttribute("textLength", room);
      node.setAttribute("lengthAdjust", "spacingAndGlyphs");
    }
  }
}

const anchorOf = (label) => label.node.getAttribute("text-anchor") ?? "start";

// The width that a label may take, which is never less than it has.
function roomFor(label, drawing, size) {
  // The drawing may spill this far into the space beside it.
  let [before, after] = [label.left + 8, drawing.viewBox.baseVal.width + 8 - label.right];
  const centre = (label.left + label.right) / 2;
  for (const other of drawing.labels) {
    if (other === label || other.turned || Math.abs(other.middle - label.middle) > 0.9 * size) continue;
    if (other.left < label.right && other.right > label.left) continue; // It is on the line above or below.
    // Two labels that grow towards each other share the gap.
    const share = (gap, fixedEnd) => (gap - 2 * LABEL_GAP) / (anchorOf(other) === fixedEnd ? 1 : 2);
    if (other.left + other.right < 2 * centre) before = Math.min(before, share(label.left - other.right, "end"));
    else after = Math.min(after, share(other.left - label.right, "start"));
  }
  for (const box of drawing.boxes) {
    if (box.top > label.middle + 0.3 * size || box.bottom < label.middle - 0.3 * size) continue;
    // A legend's words must stay nearer to their own swatch than to the next.
    if (box.left >= label.right) after = Math.min(after, box.left - label.right - 3 * LABEL_GAP);
    for (const edge of [box.left, box.right]) {
      if (edge <= label.left + 1) before = Math.min(before, label.left - edge - LABEL_GAP);
      if (edge >= label.right - 1) after = Math.min(after, edge - label.right - LABEL_GAP);
    }
  }
  const growth = { start: after, middle: 2 * Math.min(before, after), end: before }[anchorOf(label)];
  return label.right - label.left + Math.max(0, growth);
}
