// A cell's code. Until the reader goes into it, it is the built listing, made editable, so that reading
// loads no editor. CodeMirror then takes over, with whatever was typed while it loaded.

import { make } from "./dom.js";

let pointerIsUp = Promise.resolve();
addEventListener("pointerdown", () => {
  pointerIsUp = new Promise((resolve) => {
    for (const name of ["pointerup", "pointercancel"]) addEventListener(name, () => setTimeout(resolve), { once: true });
  });
}, true);

export class Code {
  #listing;
  #box;
  #first;
  #options;
  #editor = null;

  /** `options` has the editor's `label` and `hintId`, `onEdit()` for the reader's changes, and `onRun()`. */
  constructor(listing, source, options) {
    this.text = this.#first = source;
    this.#listing = listing;
    this.#options = options;
    this.#box = make("div", { className: "cell-code", contentEditable: "true", spellcheck: false });
    const attributes = { role: "textbox", "aria-multiline": true, autocapitalize: "off", ...this.#names };
    for (const [name, value] of Object.entries(attributes)) this.#box.setAttribute(name, value);
    if (listing.lastChild instanceof Text) listing.lastChild.data = listing.lastChild.data.replace(/\n$/, "");
    this.#box.append(...listing.childNodes);
    listing.append(this.#box);

    // Sphinx would take "/" as the shortcut to its search.
    listing.parentElement.addEventListener("keydown", (event) => event.key === "/" && event.stopPropagation());
    this.#box.onfocus = () => this.open();
    this.#box.oninput = () => this.#edited(this.#box.textContent);
    this.#box.onbeforeinput = (event) => this.#insert(event);
    this.#box.onkeydown = (event) => {
      if (event.key !== "Enter" || !(event.shiftKey || event.ctrlKey || event.metaKey)) return;
      event.preventDefault();
      options.onRun();
    };
  }

  get #names() {
    return { "aria-label": this.#options.label, "aria-describedby": this.#options.hintId, tabindex: "0" };
  }

  get canUndo() {
    return this.#editor ? this.#editor.canUndo : this.text !== this.#first;
  }

  /** Shows the text that the cell opens with. Undo does not go back past it. */
  restore(text) {
    this.#first = text;
    this.set(text);
  }

  /** Replaces the text, as one step that can be undone. It does not call `onEdit`. */
  set(text) {
    if (text === this.text) return;
    this.text = this.#box.textContent = text;
    if (this.#editor) this.#editor.set(text);
    else this.open();
  }

  async undo() {
    if (!this.#editor) await this.open();
    this.#editor?.undo();
  }

  /** Puts the editor in the listing's place. If that cannot be loaded, the listing stays editable. */
  async open() {
    const module = await import("./editor.js").catch(() => null);
    await pointerIsUp; // The reader may be dragging out a selection.
    if (this.#editor || !module) return;
    const selection = document.activeElement === this.#box ? this.#selection() : null;
    this.#editor = new module.Editor(this.#first, this.#names, {
      onRun: this.#options.onRun,
      // The theme's copy button reads the listing.
      onChange: (text) => text !== this.text && this.#edited((this.#box.textContent = text)),
    });
    this.#editor.set(this.text);
    this.#listing.parentElement.append(this.#editor.element); // After the copy button, so Tab leads to Run.
    if (selection) this.#editor.focus(selection, this.text !== this.#first);
    this.#listing.hidden = true;
  }

  #edited(text) {
    this.text = text;
    this.#options.onEdit();
  }

  /** Inserts text as text. The browser would turn each line into an element, and lose count of the blank ones. */
  #insert(event) {
    if (!event.cancelable || !event.inputType.startsWith("insert")) return;
    event.preventDefault();
    const typed = (event.data ?? event.dataTransfer?.getData("text/plain") ?? "\n").replace(/\r\n?/g, "\n");
    const [from, to] = Object.values(this.#selection()).sort((a, b) => a - b);
    const text = new Text(this.text.slice(0, from) + typed + this.text.slice(to));
    this.#box.replaceChildren(text, make("br"));
    getSelection().collapse(text, from + typed.length);
    this.#edited(text.data);
  }

  #selection() {
    const { anchorNode, anchorOffset, focusNode, focusOffset } = getSelection();
    const offset = (node, within) => {
      if (!this.#box.contains(node)) return 0;
      const range = new Range();
      range.setStart(this.#box, 0);
      range.setEnd(node, within);
      return Math.min(range.toString().length, this.text.length);
    };
    return { anchor: offset(anchorNode, anchorOffset), head: offset(focusNode, focusOffset) };
  }
}
