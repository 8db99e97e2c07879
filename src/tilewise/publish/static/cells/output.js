// Shows what Python sends. Text is always set as text, and HTML goes through markup.js.

import { make } from "./dom.js";
import { elementsOf } from "./markup.js";

const MAX_BUTTONS = 50;
/** The gap between two columns of a printed table. */
const GAP = /\S {2,}[^\s#]/;

function appendText(parent, kind, text) {
  if (kind === "error" || parent.lastElementChild?.dataset.kind !== kind) {
    parent.append(make("div", { className: "output stream" }, make("pre")));
    parent.lastElementChild.dataset.kind = kind;
  }
  const block = parent.lastElementChild;
  block.firstChild.append(String(text));
  const lines = block.textContent.slice(0, 5000).split("\n");
  const inColumns = kind !== "error" && lines.filter((line) => GAP.test(line)).length > 1;
  block.classList.toggle("in-columns", inColumns);
  if (inColumns) block.firstChild.tabIndex = 0;
}

/** Adds one output of the type text, error, html or verdict to `parent`. */
export function appendOutput(parent, { type, stream, text, html }) {
  if (type === "text") appendText(parent, String(stream), text);
  else if (type === "error") appendText(parent, "error", text);
  else if (html) parent.append(make("div", { className: "output text_html" }, elementsOf(html)));
}

function makeControl({ name, kind, options, value }, choose) {
  const labels = options.map(String);
  const group = make("div", { className: "live-control", role: "group", ariaLabel: name }, make("span", {}, String(name)));
  if (kind === "buttons" && labels.length <= MAX_BUTTONS) {
    const buttons = labels.map((label) => make("button", { type: "button", className: "cell-button" }, label));
    const show = (index) => buttons.forEach((button, own) => (button.ariaPressed = own === index));
    buttons.forEach((button, index) => (button.onclick = () => (show(index), choose(index))));
    show(value);
    group.append(...buttons);
    return group;
  }
  const slider = make("input", { type: "range", min: 0, max: labels.length - 1, value, ariaLabel: name });
  const shown = make("b", { ariaHidden: true });
  const show = () => (slider.ariaValueText = shown.textContent = labels[slider.valueAsNumber]);
  slider.oninput = () => (show(), choose(slider.valueAsNumber));
  show();
  group.append(shown, slider);
  return group;
}

/** The controls of one `tilewise.explore`, and the place where it draws. `onChange` gets this object. */
export class Widget {
  drawing = make("div");

  constructor({ widget, controls }, onChange) {
    this.id = widget;
    this.values = Object.fromEntries(controls.map(({ name, value }) => [name, value]));
    const bar = controls.map((control) =>
      makeControl(control, (index) => {
        this.values[control.name] = index;
        onChange(this);
      }),
    );
    this.element = make("div", { className: "tw-explore" }, make("div", { className: "live-controls" }, ...bar), this.drawing);
  }
}
