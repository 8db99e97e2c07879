// Shows the frames that codec.py packed. It knows shapes, controls and spots, and nothing of kernels.
// Nothing in a frame is parsed as markup: every word is set as text.

const NARROW_BELOW = 560;
const DOT_RADIUS = 6;
const FLOAT_MARGIN = 28;

function make(parent, tag, attributes = {}, text = "") {
  const inDrawing = tag === "svg" || parent.ownerSVGElement !== undefined;
  const node = inDrawing ? document.createElementNS("http://www.w3.org/2000/svg", tag) : document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.textContent = text;
  parent.append(node);
  return node;
}

async function unpack(text) {
  const bytes = Uint8Array.from(atob(text), (char) => char.charCodeAt(0));
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).json();
}

function piecesOf({ pieces, hops }, frame) {
  let place = 0;
  return hops[frame].map((hop) => pieces[(place += hop)]);
}

const clamp = (value, low, high) => Math.max(low, Math.min(high, value));
const rectangle = ([x, y, width, height]) => ({ x, y, width, height });
const cellOf = ([x, y, width, height], cells, cell) => [x + (width * cell) / cells, y, width / cells, height];
const distanceTo = ([left, top, width, height], x, y) =>
  Math.hypot(x - clamp(x, left, left + width), y - clamp(y, top, top + height));

// The colour of the page behind a node.
function paperBehind(node) {
  if (!node) return "Canvas";
  const colour = getComputedStyle(node).backgroundColor;
  return colour.startsWith("rgb(") ? colour : paperBehind(node.parentElement);
}

// A paint is a colour mixed with the page's text colour, so one drawing suits any theme.
function painted(role, paint) {
  // Frames can come from a stranger's code, and a colour such as url(…) would make a request.
  if (!paint || !/^#[0-9a-f]{6}$/i.test(paint[0])) return {};
  const [colour, ink, opacity] = paint;
  const mix = `color-mix(in srgb,${colour},currentColor ${Math.round(100 * ink)}%)`;
  return { [role]: { 0: colour, 1: "currentColor" }[ink] ?? mix, ...(opacity < 1 && { [`${role}-opacity`]: opacity }) };
}

const outline = (fill, stroke, weight, dashed) => ({
  ...painted("fill", fill),
  ...painted("stroke", stroke),
  ...(stroke && weight !== 1 && { "stroke-width": weight }),
  ...(dashed && { "stroke-dasharray": "4 3" }),
});

// Each takes the fields of its shape in scene.py, and gives the element that svg.py writes for it.
const SHAPES = {
  __proto__: null,
  rect: (box, fill, stroke, rx, ...line) => ["rect", { ...rectangle(box), rx, ...outline(fill, stroke, ...line) }],
  lines: (moves, ...style) => ["path", { d: `M${moves.map((move) => move.join(" ")).join("m")}`, ...outline(...style) }],
  text: (x, y, text, size, paint, anchor, bold, mono, angle) => ["text", {
    x, y, "font-size": size, ...painted("fill", paint),
    ...(anchor !== "start" && { "text-anchor": anchor }),
    ...(bold && { "font-weight": "bold" }),
    ...(mono && Player.monoAttributes),
    ...(angle && { transform: `rotate(${angle} ${x} ${y})` }),
  }, text],
};

// One control: a row of buttons, or a slider between two buttons that step it.
function makeControl(parent, choice, labels, choose) {
  const group = make(parent, "div", {
    class: "tw-control", role: "group", "aria-label": choice.name, "data-control": choice.name,
  });
  make(group, "span", { class: "tw-name" }, choice.name);
  if (!choice.slider) {
    const buttons = labels.map((label) => make(group, "button", { type: "button", "data-value": label }, label));
    buttons.forEach((button, index) => (button.onclick = () => choose(labels[index])));
    const show = (index) => buttons.forEach((button, own) => button.setAttribute("aria-pressed", own === index));
    return { group, show };
  }
  const last = labels.length - 1;
  const stepper = (word, sign, step) => {
    const button = make(group, "button", { type: "button", "aria-label": `${word} ${choice.name}` }, sign);
    button.onclick = () => choose(labels[clamp(slider.valueAsNumber + step, 0, last)]);
    return button;
  };
  const output = make(group, "output", { "aria-hidden": true });
  output.style.minWidth = `${Math.max(...labels.map((label) => label.length)) + 0.3}ch`;
  const back = stepper("previous", "‹", -1);
  const slider = make(group, "input", { type: "range", min: 0, max: last, "aria-label": choice.name });
  const next = stepper("next", "›", 1);
  slider.oninput = () => choose(labels[slider.valueAsNumber]);
  const show = (index) => {
    slider.value = index;
    slider.setAttribute("aria-valuetext", labels[index]);
    output.textContent = labels[index];
    back.setAttribute("aria-disabled", index === 0);
    next.setAttribute("aria-disabled", index === last);
  };
  return { group, show };
}

class Player extends HTMLElement {
  async connectedCallback() {
    if (this.started) return;
    this.started = true;
    this.data = await unpack(this.dataset.frames);
    this.wanted = new Map(this.data.wanted);
    this.controls = [];

    // A shadow root hides the still image, and keeps the page's styles and MathJax out.
    const root = this.attachShadow({ mode: "open" });
    make(root, "style", {}, Player.css);
    const figure = make(root, "figure");
    // Controls come first, so that they stay under the finger when the headline's length changes.
    this.bar = make(figure, "div", { class: "tw-controls" });
    this.headline = make(figure, "div", { class: "tw-headline", "aria-live": "polite" });
    this.origin = make(figure, "div", { class: "tw-origin" });
    this.stage = make(figure, "div", { class: "tw-stage", role: "img" });
    this.readout = make(figure, "div", { class: "tw-readout", "aria-live": "polite" });

    this.stage.onpointermove = this.stage.onpointerdown = (event) => this.pointAt(event);
    this.stage.addEventListener("pointerleave", (event) => event.pointerType === "mouse" && this.light(null));
    this.stage.onpointercancel = () => this.dockReadout();
    this.stage.onclick = () => this.follow();
    this.stage.onkeydown = (event) => this.press(event);
    // JupyterLab would take these keys to move between cells.
    this.dataset.lmSuppressShortcuts = "true";
    figure.addEventListener("keydown", (event) => event.key === "Tab" || event.stopPropagation());

    this.fit();
    new ResizeObserver(() => requestAnimationFrame(() => this.fit())).observe(this);
    this.dataset.ready = "";
  }

  fit() {
    const layout = this.clientWidth > 0 && this.clientWidth < NARROW_BELOW ? "narrow" : "wide";
    if (layout === this.stage.dataset.layout) return;
    this.stage.dataset.layout = layout;
    this.show();
  }

  // Walks the tree of choices to a frame. A control is rebuilt only when its options change.
  chosenFrame() {
    let node = this.data.tree;
    let depth = 0;
    while (typeof node !== "number") {
      const { name, options, initial } = node;
      const labels = options.map(([label]) => label);
      const index = labels.indexOf(labels.includes(this.wanted.get(name)) ? this.wanted.get(name) : initial);
      if (labels.length > 1) {
        const signature = JSON.stringify([name, labels]);
        if (this.controls[depth]?.signature !== signature) {
          this.dropControls(depth);
          const choose = (label) => {
            this.wanted.set(name, label);
            this.show();
          };
          this.controls.push({ signature, ...makeControl(this.bar, node, labels, choose) });
        }
        this.controls[depth++].show(index);
      }
      node = options[index][1];
    }
    this.dropControls(depth);
    return node;
  }

  dropControls(depth) {
    for (const { group } of this.controls.splice(depth)) group.remove();
  }

  show() {
    const frame = this.chosenFrame();
    const { width, heights, shapes, spots } = this.data[this.stage.dataset.layout];
    const [headline, origin, detail, hint] = this.data.frames[frame];
    const alt = `${headline}. ${detail} (${origin})`;
    this.headline.textContent = headline;
    this.origin.textContent = origin;
    this.hint = hint;
    this.stage.replaceChildren();
    const viewBox = `0 0 ${width} ${heights[frame]}`;
    const svg = make(this.stage, "svg", { viewBox, ...Player.rootAttributes, "aria-hidden": true });
    for (const [kind, fields] of piecesOf(shapes, frame)) make(svg, ...SHAPES[kind](...fields));
    this.spots = piecesOf(spots, frame).map(([name, box, say, cells, links, goto, point, label]) => {
      const node = make(svg, "rect", { class: "tw-spot", "data-spot": name, ...rectangle(box) });
      node.toggleAttribute("data-goto", Boolean(goto));
      return { node, box, say, cells, links, goto, point, label };
    });
    this.marks = make(svg, "g", { class: "tw-marks" });
    const pointable = this.spots.length > 0;
    this.stage.setAttribute("aria-label", pointable ? `${alt} The arrow keys move through it.` : alt);
    // Screen readers hand the arrow keys only to an application.
    this.stage.setAttribute("role", pointable ? "application" : "img");
    if (pointable) this.stage.tabIndex = 0;
    else this.stage.removeAttribute("tabindex");
    this.readout.hidden = !pointable;
    this.dispatchEvent(new Event("draw"));
    this.light(null);
  }

  light(spot, cell = 0) {
    if (spot && spot === this.spot && cell === this.cell) return;
    this.spot = spot;
    this.cell = cell;
    this.dispatchEvent(new Event("change"));
    this.marks.replaceChildren();
    this.dockReadout();
    this.readout.toggleAttribute("data-idle", !spot);
    const word = (part) => (Array.isArray(part) ? (part[0] + part[1] * cell).toLocaleString("en-US") : part);
    this.readout.textContent = spot ? spot.say.map(word).join("") : this.hint;
    if (!spot) return;
    if (spot.label) make(this.marks, "rect", { rx: 3, ...rectangle(spot.label) });
    const boxes = [spot.box, ...spot.links].map((box) => cellOf(box, spot.cells, cell));
    boxes.sort((a, b) => a[1] - b[1]);
    boxes.forEach((box, index) => {
      make(this.marks, "rect", { class: "tw-mark", rx: 3, ...rectangle(box) });
      const above = boxes[index - 1];
      if (!above || above[1] + above[3] >= box[1]) return;
      const [x1, y1, x2, y2] = [above[0] + above[2] / 2, above[1] + above[3], box[0] + box[2] / 2, box[1]];
      make(this.marks, "line", { x1, y1, x2, y2, "stroke-width": 1.5 });
    });
  }

  // The controls' settings and what is lit, as plain data that a copy of this figure can take.
  get state() {
    return { wanted: [...this.wanted], spot: this.spots.indexOf(this.spot), cell: this.cell };
  }

  set state({ wanted, spot, cell }) {
    if (JSON.stringify(wanted) !== JSON.stringify([...this.wanted])) {
      this.wanted = new Map(wanted);
      this.show();
    }
    this.light(this.spots[spot], cell);
  }

  // The spot nearest to a point, if any is within reach. Of two dots that overlap, it is the one whose centre
  // is nearer. Of two boxes, the later is on top.
  nearest(x, y, spots, reach) {
    let best = null;
    let bestOffCentre = Infinity;
    for (const spot of spots) {
      const [left, top, width, height] = spot.box;
      const offCentre = spot.point ? Math.hypot(x - left - width / 2, y - top - height / 2) : 0;
      const targets = [[distanceTo(spot.box, x, y), offCentre]];
      // A label counts as the edge of a dot: it beats the empty margin of another dot, but not that dot itself.
      if (spot.label) targets.push([distanceTo(spot.label, x, y), DOT_RADIUS]);
      for (const [distance, off] of targets) {
        if (distance > reach || (distance === reach && off > bestOffCentre)) continue;
        [reach, bestOffCentre] = [distance, off];
        best = [spot, clamp(Math.floor(((x - left) / width) * spot.cells), 0, spot.cells - 1)];
      }
    }
    return best;
  }

  pointAt(event) {
    const toScene = this.stage.firstChild.getScreenCTM().inverse();
    const { x, y } = new DOMPoint(event.clientX, event.clientY).matrixTransform(toScene);
    this.light(...(this.nearest(x, y, this.spots, event.pointerType === "mouse" ? 4 : 16) ?? [null]));
    if (this.spot) this.floatReadout(event.clientY);
  }

  // If the readout is below the screen, lifts it over the drawing, clear of the pointer.
  floatReadout(pointerY) {
    this.dockReadout();
    const { bottom, height } = this.readout.getBoundingClientRect();
    if (bottom <= innerHeight) return;
    const lowest = innerHeight - FLOAT_MARGIN;
    const level = pointerY < lowest - height - FLOAT_MARGIN ? lowest : pointerY - FLOAT_MARGIN;
    this.readout.toggleAttribute("data-floating", true);
    Object.assign(this.readout.style, { top: `${level - bottom}px`, background: paperBehind(this) });
  }

  dockReadout() {
    this.readout.removeAttribute("data-floating");
    this.readout.removeAttribute("style");
  }

  follow() {
    if (!this.spot?.goto) return;
    const index = this.spots.indexOf(this.spot);
    for (const [name, label] of Object.entries(this.spot.goto)) this.wanted.set(name, label);
    this.show();
    this.light(this.spots[index]);
  }

  press(event) {
    const { spots, spot, cell } = this;
    const across = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
    const down = { ArrowUp: -1, ArrowDown: 1 }[event.key];
    if (event.key === "Escape") this.light(null);
    else if (event.key === "Enter") this.follow();
    else if (event.key === "End") this.light(spots.at(-1), spots.at(-1).cells - 1);
    else if (event.key === "Home" || (!spot && (across || down))) this.light(spots[0]);
    else if (across) {
      const neighbour = spots[spots.indexOf(spot) + across];
      if (!event.shiftKey && cell + across >= 0 && cell + across < spot.cells) this.light(spot, cell + across);
      else if (neighbour) this.light(neighbour, across > 0 ? 0 : neighbour.cells - 1);
    } else if (down) {
      const [x, y, width, height] = cellOf(spot.box, spot.cells, cell);
      const beyond = spots.filter(({ box }) => (box[1] - y) * down > 1);
      const found = this.nearest(x + width / 2, y + height / 2, beyond, Infinity);
      if (found) this.light(...found);
    } else return;
    event.preventDefault();
  }
}

function definePlayer(tag, css, hostCss, rootAttributes, monoAttributes) {
  if (customElements.get(tag)) return;
  Object.assign(Player, { css, rootAttributes, monoAttributes });
  make(document.head, "style", {}, hostCss);
  customElements.define(tag, Player);
}
