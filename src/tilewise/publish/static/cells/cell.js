// A cell that can be edited and run: its code, its buttons and its output.

import { answerFile, download, keepAnswer } from "./answers.js";
import { Code } from "./code.js";
import { make } from "./dom.js";
import { Draft, isUnsaved, read, watch } from "./store.js";

const HINT = "Shift+Enter runs. Esc, then Tab, leaves the editor.";
const NOT_SAVED = "Not saved: this browser's storage is full or blocked. Copy or download your code before you leave.";
const VERDICTS = { passed: "Passed.", failed: "Not right yet.", error: "Could not be judged.", unsolved: "Not solved yet." };
const megabytes = (bytes) => (bytes / 1e6).toFixed(1);

/** Holds an element's height for a moment, or the page would jump before a new figure has drawn itself. */
function replaceSteadily(element, ...children) {
  element.style.minHeight = `${element.offsetHeight}px`;
  element.replaceChildren(...children);
  clearTimeout(element.release);
  element.release = setTimeout(() => (element.style.minHeight = ""), 250);
}

export class Cell {
  #session;
  #job = null;
  #builtOutput;
  #widgets = [];
  #movedWidgets = new Set();
  /** The text of this cell and of those before it, when its widgets were made. */
  #widgetSources = null;

  constructor(element, { page, id, source, number }, session) {
    Object.assign(this, { element, id, source, exercise: element.dataset.exercise });
    this.#session = session;
    this.tools = element.querySelector(".cell-tools");
    this.status = this.tools.querySelector(".cell-status");
    this.progress = make("progress", { hidden: true, ariaLabel: "Download of Python" });
    this.warning = make("p", { className: "cell-warning", role: "alert" });
    const hint = make("span", { className: "cell-hint", id: `cell-hint-${number}` }, HINT);
    // A diagnosis names its cell by this number.
    const name = make("span", { className: "cell-number" }, `cell ${number}`);
    this.tools.append(this.progress, hint, name, this.warning);

    this.output = element.querySelector(".cell_output") ?? element.appendChild(make("div", { className: "cell_output" }));
    this.#builtOutput = [...this.output.children];
    // This is the note that `tilewise.explore` leaves in a page with no Python.
    this.output.querySelector(".tw-note em")?.replaceChildren("Press Run for controls that rerun the kernel.");

    this.code = new Code(element.querySelector(".cell_input pre"), source, {
      label: this.exercise ? `Your answer to ${this.exercise}` : `Code of cell ${number}`,
      hintId: hint.id,
      onEdit: () => this.save(),
      onRun: () => this.run(),
    });
    this.draft = new Draft(id, page);
    this.#restore();
    watch(() => {
      if (this.draft.isBehind && this.followsOtherTabs) this.code.set(this.draft.load());
      this.showButtons();
    });
  }

  get text() {
    return this.code.text;
  }

  get followsOtherTabs() {
    return true;
  }

  /** The request that runs the cell. */
  get message() {
    // An answer that was pasted over the whole cell may lack the last line, which judges it.
    const check = this.exercise && !/^[^#\n]*\bcheck\(/m.test(this.text) ? `\n\n${this.source.split("\n").at(-1)}` : "";
    return { op: "run", id: this.id, source: this.text + check, earlier: this.#session.textBefore(this) };
  }

  save() {
    this.draft.save(this.text === this.source ? null : this.text);
    if (!this.#job) this.say("");
  }

  say(text) {
    if (this.status.textContent !== text) this.status.textContent = text;
  }

  // What the buttons do.

  async run() {
    if (this.#job) return;
    this.code.open(); // For its line numbers, which a diagnosis refers to.
    let verdict = null;
    let isFirst = true;
    const answer = await this.#ask(async (request, { appendOutput, Widget }, job) => {
      const { message, text } = this;
      this.#widgets = [];
      this.#widgetSources = JSON.stringify(message);
      const answer = await request(message, (output) => {
        if (job.isDropped || this.#isProgress(output)) return;
        if (isFirst) replaceSteadily(this.output);
        isFirst = false;
        if (output.type === "controls") {
          this.#widgets.push(new Widget(output, (widget) => this.#redraw(widget)));
          this.output.append(this.#widgets.at(-1).element);
          return;
        }
        appendOutput(this.#widgets.find(({ id }) => id === output.widget)?.drawing ?? this.output, output);
        if (output.type === "verdict" && this.exercise && output.exercise === this.exercise) verdict = output;
      });
      if (verdict && verdict.status !== "unsolved") keepAnswer(this.exercise, verdict.status, text, verdict.needs);
      if (isFirst && !job.isDropped && !answer.stopped) this.output.replaceChildren();
      return answer;
    });
    if (answer?.ok) this.say(VERDICTS[verdict?.status] ?? (isFirst ? "Done. It has no output." : "Done."));
    this.#redraw();
  }

  stop() {
    if (this.#job) this.#session.stop(this.#job);
  }

  undo() {
    this.code.undo();
  }

  reset() {
    if (this.#job) this.#job.isDropped = true;
    this.stop();
    this.#movedWidgets.clear();
    this.code.set(this.source);
    this.output.replaceChildren(...this.#builtOutput);
    delete this.element.dataset.state;
    this.save();
    this.say("This is the book's version again.");
  }

  recall() {
    this.code.set(this.#passingCode ?? this.text);
    this.save();
  }

  download() {
    download(`${this.exercise}.py`, answerFile(this.exercise, this.text));
  }

  get #passingCode() {
    const answer = this.exercise && read(`answer:${this.exercise}`);
    return answer?.status === "passed" ? answer.code : undefined;
  }

  #restore() {
    this.code.restore(this.draft.load() ?? this.source);
    if (this.text === this.#passingCode) {
      const verdict = make("div", { className: "tw-verdict" }, make("p", {}, `✓ ${this.exercise}: you solved this earlier.`));
      verdict.dataset.status = "passed";
      this.output.replaceChildren(verdict);
    } else if (this.text !== this.source) {
      this.element.dataset.state = "restored";
      this.say(`This is your saved code.${this.#builtOutput.length ? " Run it to replace the book's output." : ""}`);
    }
    this.showButtons();
  }

  /** Runs `work` in its turn, and shows how it goes. Resolves to Python's answer, or null after a reset. */
  async #ask(work) {
    const job = (this.#job = { cell: this, onProgress: (progress) => this.#showProgress(progress) });
    this.element.dataset.state = "running";
    this.say(this.#session.isBusy ? "Waiting for another cell…" : "Running…");
    this.showButtons();
    const answer = await this.#session.enqueue(job, async (request) => {
      const outputs = await import("./output.js");
      this.say("Running…");
      return work(request, outputs, job);
    });
    this.#job = null;
    this.progress.hidden = true;
    if (!job.isDropped) {
      this.element.dataset.state = answer.ok ? "done" : answer.stopped ? "stopped" : "failed";
      this.say(answer.message ?? (answer.ok ? "Done." : answer.stopped ? "Stopped." : "It ended with an error."));
    }
    this.showButtons();
    return job.isDropped ? null : answer;
  }

  /** Draws a widget for its controls' values. Of the moves made while Python is busy, only the last is drawn. */
  async #redraw(moved) {
    if (moved) this.#movedWidgets.add(moved);
    const [widget] = this.#movedWidgets;
    if (this.#job || !widget) return;
    this.#movedWidgets.delete(widget);
    if (!this.#widgets.includes(widget)) return this.#redraw();
    const answer = await this.#ask(async (request, { appendOutput }, job) => {
      const drawing = make("div");
      let answer = await this.#renewWidgets(request, (error) => appendOutput(drawing, error));
      if (answer.ok) {
        const message = { op: "control", widget: widget.id, values: { ...widget.values } };
        answer = await request(message, (output) => appendOutput(drawing, output));
      }
      if (!job.isDropped) replaceSteadily(widget.drawing, ...drawing.children);
      return answer;
    });
    if (!answer?.ok) this.#widgetSources = null;
    if (answer?.stopped) this.#movedWidgets.clear();
    this.#redraw();
  }

  /** Runs the cell again, unseen, if code was edited or Python has done other work since the widgets were made. */
  async #renewWidgets(request, onError) {
    const { message } = this;
    if (this.#session.previous?.cell === this && this.#widgetSources === JSON.stringify(message)) return { ok: true };
    this.#widgetSources = JSON.stringify(message);
    const widgets = [...this.#widgets];
    return request(message, (output) => {
      if (output.type === "controls" && widgets.length) widgets.shift().id = output.widget;
      else if (output.type === "error" && !("widget" in output)) onError(output);
    });
  }

  #isProgress({ type, cell }) {
    this.progress.hidden = true;
    this.say(type === "progress" ? `Running cell ${Number(cell)} first…` : "Running…");
    return type === "progress";
  }

  #showProgress({ loaded, total, message }) {
    this.progress.hidden = !(loaded < total);
    if (loaded < total) Object.assign(this.progress, { max: total, value: loaded });
    // The words stay the same while the bar moves, or a screen reader would read out every step.
    this.say(loaded < total ? `Loading Python, ${megabytes(total)} MB…` : (message ?? "Starting Python…"));
  }

  showButtons() {
    const isEdited = this.text !== this.source;
    const shown = {
      stop: this.#job !== null,
      undo: this.code.canUndo,
      reset: isEdited || "state" in this.element.dataset,
      recall: ![undefined, this.text].includes(this.#passingCode),
      download: isEdited,
    };
    const run = this.tools.querySelector("[data-action=run]");
    run.ariaDisabled = shown.stop;
    for (const button of this.tools.querySelectorAll("[data-action]")) {
      if (!(button.dataset.action in shown)) continue;
      const isHidden = !shown[button.dataset.action];
      if (isHidden && button === document.activeElement) run.focus();
      button.hidden = isHidden;
    }
    const warning = isUnsaved(this.draft.key) || isUnsaved(`answer:${this.exercise}`) ? NOT_SAVED : "";
    if (this.warning.textContent !== warning) this.warning.textContent = warning;
  }
}
