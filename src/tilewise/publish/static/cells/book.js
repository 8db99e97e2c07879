// What the book holds now, beside what the reader has stored.

import { list, read, ROOT } from "./store.js";

let pages;

/** Resolves to the pages that have runnable cells, in the book's order. */
export function loadPages() {
  return (pages ??= fetch(new URL("pages.json", import.meta.url), { cache: "no-cache" }).then((reply) => reply.json()));
}

export const addressOf = (page, anchor) => new URL(`${page}.html${anchor ? `#${anchor}` : ""}`, ROOT).href;
export const isSolved = (exercise) => read(`answer:${exercise}`)?.status === "passed";

/** Returns `[id, draft]` for the stored code that no cell shows. */
export function looseDrafts(pages) {
  const shown = new Set(pages.flatMap(({ cells }) => cells));
  return [...list("draft")].filter(([id]) => !shown.has(id));
}
