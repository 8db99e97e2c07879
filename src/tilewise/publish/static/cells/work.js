// The page "Your work": each exercise's state, the answers to download, and the code that no cell shows.

import { answerFile, bestCode, download } from "./answers.js";
import { addressOf, isSolved, loadPages, looseDrafts } from "./book.js";
import { button, count, make } from "./dom.js";
import { list, watch, write } from "./store.js";

/** Returns the exercises that have an answer, even any that the book no longer sets. */
function answered() {
  const drafts = [...list("draft").keys()].filter((id) => id.startsWith("exercise/"));
  const names = new Set([...list("answer").keys(), ...drafts.map((id) => id.slice("exercise/".length))]);
  return [...names].filter((name) => bestCode(name) !== undefined);
}

async function downloadAll(student) {
  const { strToU8, zipSync } = await import("../run/zip.js");
  // The grader takes the folder's name for the student's, and skips a hidden one.
  const folder = student.replace(/[\p{Cc}\\/:*?"<>|]/gu, " ").replace(/^[\s.~]+|[\s.]+$/g, "") || "answers";
  const files = answered().map((name) => [`${folder}/${name}.py`, strToU8(answerFile(name, bestCode(name)))]);
  download(`${folder}.zip`, zipSync(Object.fromEntries(files)));
}

function chapterRow({ page, title, exercises }) {
  const items = exercises.map(({ name, title, anchor }) => {
    const state = isSolved(name) ? "solved" : bestCode(name) === undefined ? "" : "begun";
    const item = make("li", {}, make("a", { href: addressOf(page, anchor) }, title));
    if (state) item.append(" ", make("span", { className: `work-${state}` }, state === "solved" ? "✓ solved" : state));
    return item;
  });
  return make("div", { className: "work-chapter" }, make("strong", {}, title), make("ul", {}, ...items));
}

function looseCode([id, { code, page }], pages) {
  const from = pages.find((one) => one.page === page)?.title ?? page;
  const remove = () => confirm("Delete this code? It cannot be brought back.") && write(`draft:${id}`, null);
  const tools = make("p", {}, `From ${from} `, button("Download", () => download("kept.py", code)), " ", button("Delete", remove));
  return make("div", { className: "kept-code" }, tools, make("pre", { tabIndex: 0 }, code));
}

export async function showWork(element) {
  const pages = await loadPages();
  const chapters = pages.filter(({ exercises }) => exercises.length > 0);
  const names = chapters.flatMap(({ exercises }) => exercises.map(({ name }) => name));

  const student = make("input", { type: "text", autocomplete: "name", maxLength: 80 });
  const submit = make("button", { className: "cell-button" }, "Download answers");
  const form = make("form", {}, make("label", {}, "Your name ", student), submit);
  const summary = make("p", { role: "status" });
  const lists = make("div");
  form.onsubmit = (event) => {
    event.preventDefault();
    downloadAll(student.value).catch(() => (summary.textContent = "The download failed. Reload the page, and try again."));
  };
  element.replaceChildren(summary, form, lists);

  const update = () => {
    summary.textContent = `You have solved ${names.filter(isSolved).length} of the ${count(names.length, "exercise")} that run in the page.`;
    submit.disabled = answered().length === 0;
    const loose = looseDrafts(pages).map((draft) => looseCode(draft, pages));
    const why = "The book changed this code's cell, or another tab or a link took its place.";
    if (loose.length) loose.unshift(make("h2", {}, "Kept code"), make("p", {}, why));
    lists.replaceChildren(...loose, make("h2", {}, "Exercises"), ...chapters.map(chapterRow));
  };
  watch(update);
  update();
}
