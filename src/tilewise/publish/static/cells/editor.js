// CodeMirror, set up for a cell of Python.

import * as cm from "../run/editor.js";

const { tags } = cm;

// These are Pygments' classes, so the editor has the listings' colours in both themes.
const COLOURS = cm.HighlightStyle.define([
  { tag: tags.keyword, class: "k" },
  { tag: tags.operatorKeyword, class: "ow" },
  { tag: [tags.bool, tags.null], class: "kc" },
  { tag: tags.operator, class: "o" },
  { tag: tags.comment, class: "c1" },
  { tag: tags.string, class: "s2" },
  { tag: tags.number, class: "mi" },
  { tag: tags.meta, class: "nd" },
  { tag: [tags.function(tags.definition(tags.variableName)), tags.definition(tags.className)], class: "nf" },
]);

export class Editor {
  #view;
  /** Tab indents only while the reader is editing. Otherwise it moves on, so the editor is no keyboard trap. */
  #isEditing = false;

  constructor(text, attributes, { onChange, onRun }) {
    const stopEditing = () => void (this.#isEditing = false);
    const run = () => (stopEditing(), onRun(), true);
    const keys = [
      { key: "Shift-Enter", run },
      { key: "Mod-Enter", run },
      { key: "Escape", run: stopEditing },
      { key: "Tab", run: () => this.#indent(cm.indentMore), shift: () => this.#indent(cm.indentLess) },
    ];
    this.#view = new cm.EditorView({
      doc: text,
      extensions: [
        cm.keymap.of([...keys, ...cm.defaultKeymap, ...cm.historyKeymap]),
        cm.history(),
        cm.lineNumbers(),
        cm.highlightSpecialChars(),
        cm.bracketMatching(),
        cm.indentOnInput(),
        cm.indentUnit.of("    "),
        cm.pythonLanguage,
        cm.syntaxHighlighting(COLOURS),
        cm.EditorView.contentAttributes.of(attributes),
        cm.EditorView.editorAttributes.of({ class: "mathjax_ignore" }),
        cm.EditorView.domEventHandlers({ blur: stopEditing }),
        cm.EditorView.updateListener.of(({ docChanged, state, transactions }) => {
          if (transactions.some((one) => one.annotation(cm.Transaction.userEvent))) this.#isEditing = this.#view.hasFocus;
          if (docChanged) onChange(state.doc.toString());
        }),
      ],
    });
  }

  get element() {
    return this.#view.dom;
  }

  get canUndo() {
    return cm.undoDepth(this.#view.state) > 0;
  }

  undo() {
    cm.undo(this.#view);
  }

  set(text) {
    const { doc } = this.#view.state;
    if (text === doc.toString()) return;
    const changes = { from: 0, to: doc.length, insert: text };
    this.#view.dispatch({ changes, annotations: cm.isolateHistory.of("full") });
  }

  focus(selection, isEditing) {
    this.#view.dispatch({ selection });
    this.#view.focus();
    this.#isEditing = isEditing;
  }

  /** Changes the indent, if the cursor is in it or several lines are selected. */
  #indent(command) {
    const { doc, selection } = this.#view.state;
    const { from, to } = selection.main;
    const line = doc.lineAt(from);
    const applies = to > line.to || doc.sliceString(line.from, from).trim() === "";
    return this.#isEditing && applies && command(this.#view);
  }
}
