// The playground's cell: it explains a whole script, and can take its code from a link.

import { Cell } from "./cell.js";
import { make } from "./dom.js";
import { codeOf, fragmentOf, holdsCode } from "./link.js";

export class Playground extends Cell {
  /** Code from a link is not stored until the reader edits it, so opening a link costs them nothing. */
  #isLinked = false;
  #address = make("input", { className: "cell-link", readOnly: true, hidden: true, ariaLabel: "Link to this code" });

  constructor(...parameters) {
    super(...parameters);
    this.tools.append(this.#address);
    addEventListener("hashchange", () => this.#openLink());
    this.#openLink();
  }

  get message() {
    return { op: "explain", source: this.text };
  }

  get followsOtherTabs() {
    return !this.#isLinked;
  }

  save() {
    this.#isLinked = false;
    this.#address.hidden = true;
    // Otherwise a reload would show the link's code in place of the edit.
    if (holdsCode(location.hash)) history.replaceState(null, "", location.pathname + location.search);
    super.save();
  }

  async share() {
    try {
      this.#address.value = new URL(await fragmentOf(this.text), location.href);
    } catch (error) {
      return this.say(error.message);
    }
    this.#address.hidden = false;
    this.#address.select();
    try {
      await navigator.clipboard.writeText(this.#address.value);
      this.say("The link is copied.");
    } catch {
      this.say("Copy the link below.");
    }
  }

  async #openLink() {
    if (!holdsCode(location.hash)) return;
    try {
      const code = await codeOf(location.hash);
      this.stop(); // A run that is still waiting would take this code.
      this.#isLinked = true;
      this.draft.detach();
      this.code.set(code);
      this.output.replaceChildren();
      this.element.dataset.state = "restored";
      this.showButtons();
      this.say("This code came from a link. Read it before you run it.");
    } catch (error) {
      this.say(error.message);
    }
  }
}
