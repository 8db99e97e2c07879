// Sets up what a served page has: its cells, the marks in the contents, or the list of the reader's work.

import { watchContents } from "./contents.js";

const data = document.getElementById("page-cells");
const work = document.querySelector(".your-work");
const cells = data ? await setUpCells(JSON.parse(data.textContent)) : new Map();

async function setUpCells({ page, cells: entries }) {
  const [{ Cell }, { Session }] = await Promise.all([import("./cell.js"), import("./session.js")]);
  const all = [];
  const session = new Session(all);
  const byElement = new Map();
  for (const entry of entries) {
    const element = document.querySelector(`[data-cell="${entry.id}"]`);
    const Kind = element?.matches(".playground") ? (await import("./playground.js")).Playground : Cell;
    // A cell that is hidden, or cannot run here, is only its text.
    all.push(element ? new Kind(element, { page, ...entry }, session) : { id: entry.id, text: entry.source });
    if (element) byElement.set(element, all.at(-1));
  }
  return byElement;
}

/** Does what a button under a cell says. */
export function press(button) {
  cells.get(button.closest("[data-cell]"))[button.dataset.action]();
}

watchContents(data && JSON.parse(data.textContent).page);
if (work) import("./work.js").then(({ showWork }) => showWork(work));
