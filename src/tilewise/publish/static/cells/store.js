// The reader's code and progress, in localStorage. docs/reference/browser-storage.md gives the format.
// Each record has a key of its own, so two tabs never rewrite each other's records.

/** The book's top folder. One host can hold several books. */
export const ROOT = new URL("../../", import.meta.url);
const PREFIX = `tilewise:1:${ROOT.pathname}:`;
const COPY = "draft:copy/";

/** What the browser refused to store, by key. It lasts as long as the page. */
const unsaved = new Map();
const listeners = [];

function readText(key) {
  if (unsaved.has(key)) return unsaved.get(key);
  try {
    return localStorage.getItem(PREFIX + key);
  } catch {
    return null;
  }
}

function writeStorage(key, text) {
  try {
    if (text === null) localStorage.removeItem(PREFIX + key);
    else localStorage.setItem(PREFIX + key, text);
    return true;
  } catch {
    return false;
  }
}

/** Stores a text, or with null removes it. What the browser refused earlier is tried again. */
function writeText(key, text) {
  unsaved.set(key, text);
  for (const [name, value] of unsaved) {
    if (writeStorage(name, value) || value === null) unsaved.delete(name);
    else if (name.startsWith(COPY)) break; // Its original must stay until the copy is stored.
  }
}

function parse(text) {
  try {
    const record = JSON.parse(text);
    return typeof record?.code === "string" ? record : null;
  } catch {
    return null;
  }
}

export const read = (key) => parse(readText(key));
export const isUnsaved = (key) => unsaved.has(key);
const changed = () => listeners.forEach((listener) => listener());

/** Stores a record, or with null removes it. */
export function write(key, record) {
  writeText(key, record && JSON.stringify(record));
  changed();
}

/** Returns a Map of the records of one kind, by the rest of their keys. */
export function list(kind) {
  const keys = new Set(unsaved.keys());
  try {
    for (const key of Object.keys(localStorage)) if (key.startsWith(PREFIX)) keys.add(key.slice(PREFIX.length));
  } catch {
    // Storage is blocked, so it holds nothing.
  }
  const own = [...keys].filter((key) => key.startsWith(`${kind}:`) && read(key)).sort();
  return new Map(own.map((key) => [key.slice(kind.length + 1), read(key)]));
}

/** Calls `listener` after any change, in this tab or another. */
export const watch = (listener) => listeners.push(listener);

/** The edited code of one cell. It never overwrites a version that the reader has not seen in this tab. */
export class Draft {
  #seen = null;

  constructor(id, page) {
    this.key = `draft:${id}`;
    this.page = page;
  }

  /** Whether another tab has stored a version since the last `load` or `save`. */
  get isBehind() {
    return readText(this.key) !== this.#seen && read(this.key) !== null;
  }

  /** Returns the stored code, or undefined. */
  load() {
    const record = read(this.key);
    this.#seen = record && readText(this.key);
    return record?.code;
  }

  /** Has the next `save` keep a copy of what is stored now. */
  detach() {
    this.#seen = null;
  }

  /** Stores the code, or with null removes it. */
  save(code) {
    const stored = readText(this.key);
    const text = code === null ? null : JSON.stringify({ code, page: this.page });
    if (stored !== null && stored !== this.#seen && stored !== text) {
      const copy = { code: parse(stored)?.code ?? stored, page: this.page };
      writeText(COPY + crypto.getRandomValues(new Uint32Array(2)).join("-"), JSON.stringify(copy));
    }
    this.#seen = text;
    writeText(this.key, text);
    changed();
  }
}

addEventListener("storage", ({ key }) => (key === null || key.startsWith(PREFIX)) && changed());
// A page that the Back button restores has missed those events.
addEventListener("pageshow", ({ persisted }) => persisted && changed());
addEventListener("beforeunload", (event) => unsaved.size > 0 && event.preventDefault());
