// Shows in the book's contents, and in the page's own, which exercises are solved.

import { addressOf, isSolved, loadPages, looseDrafts } from "./book.js";
import { count, make } from "./dom.js";
import { list, watch } from "./store.js";

const CONTENTS = ".bd-links a, .toc-entry a, article td > a, article td > p > a";

function mark(address, text, label, complete) {
  for (const link of document.querySelectorAll(CONTENTS)) {
    if (link.origin + link.pathname + link.hash !== address) continue;
    const badge = make("span", { className: "solved-mark", role: "img", ariaLabel: label, title: label }, text);
    badge.toggleAttribute("data-complete", complete);
    link.append(badge);
  }
}

let shown;

async function update(thisPage) {
  // Someone who only reads has nothing stored, and needs no list of the pages.
  if (!shown && list("answer").size + list("draft").size === 0) return;
  const pages = await loadPages();
  const solved = pages.map(({ exercises }) => exercises.filter(({ name }) => isSolved(name)));
  const hasLooseCode = looseDrafts(pages).some(([, draft]) => draft.page === thisPage);
  const state = JSON.stringify([solved, hasLooseCode]);
  if (state === shown) return;
  shown = state;

  document.querySelectorAll(".solved-mark, .kept-notice").forEach((old) => old.remove());
  pages.forEach(({ page, exercises }, index) => {
    const [done, all] = [solved[index].length, exercises.length];
    const label = `${done} of ${count(all, "exercise")} solved`;
    if (done) mark(addressOf(page), `${done === all ? "✓ " : ""}${done}/${all}`, label, done === all);
    for (const { anchor } of solved[index]) mark(addressOf(page, anchor), "✓", "solved", true);
  });
  if (hasLooseCode) {
    const link = make("a", { href: addressOf("book/work") }, "Your work");
    const words = "Some code that you wrote on this page is no longer in a cell. It is kept in ";
    document.querySelector("article h1").after(make("p", { className: "kept-notice" }, words, link, "."));
  }
}

export function watchContents(thisPage) {
  watch(() => update(thisPage));
  update(thisPage);
}
