// The reader's answers to the exercises, as files that `tilewise check` and `tilewise grade` read.

import { make } from "./dom.js";
import { read, write } from "./store.js";

/** Keeps a judged answer, with the code of the cells that ran before it. A pass gives way only to a pass. */
export function keepAnswer(exercise, status, code, needs) {
  const key = `answer:${exercise}`;
  if (status === "passed" || read(key)?.status !== "passed") write(key, { code, needs, status });
}

/** Returns the code to hand in: the last that passed, or else the latest. It is undefined if there is none. */
export function bestCode(exercise) {
  const answer = read(`answer:${exercise}`);
  return answer?.status === "passed" ? answer.code : read(`draft:exercise/${exercise}`)?.code;
}

/** Returns an answer as a script of cells. The grader runs an earlier cell only as far as the answer uses it. */
export function answerFile(exercise, code) {
  const needs = read(`answer:${exercise}`)?.needs;
  const cells = [...(Array.isArray(needs) ? needs : []), code].map((cell) => `# %%\n${cell}\n`);
  return `# tilewise exercise: ${exercise}\n\n${cells.join("\n")}`;
}

export function download(name, content) {
  make("a", { href: URL.createObjectURL(new Blob([content], { type: "application/octet-stream" })), download: name }).click();
}
