// The page's side of Python: it downloads and starts it, passes requests to it in turn, and stops it.
import { download } from "./download.js";
import { Sandbox } from "./sandbox.js";

const START_LIMIT_S = 180;
// Python has lower limits of its own. These hold even if the reader's code gets around those.
const MAX_OUTPUTS = 20_000;
const MAX_OUTPUT_CHARACTERS = 50_000_000;

const MESSAGES = {
  reader: () => "Stopped.",
  time: (seconds) =>
    `Stopped after ${seconds} seconds. Look for a loop that never ends, or use smaller sizes. The notebook has no time limit.`,
  memory: (bytes) =>
    `Stopped: the code needs more than the ${Math.round(bytes / 2 ** 20)} MiB of memory that it may use in the page. Use smaller sizes, or the notebook.`,
  output: () => "Stopped: the code wrote more output than the page can show.",
  crash: (reason) => `Python stopped with an error that it could not recover from. Press Run to start it again.\n${reason}`,
  start: (reason) => `Python could not start in this browser. Try a current Chrome or Firefox, or use the notebook.\n${reason}`,
  download: (reason) => `Python could not be downloaded: ${reason}. Check your connection, then press Run to try again.`,
  file: () => "A browser cannot run Python from a file:// address. Run `make serve`, and open the address that it prints.",
};

// Returns the JSON object in a text from the worker, or undefined if it holds anything else.
function parse(text) {
  try {
    const value = JSON.parse(text);
    return value?.constructor === Object ? value : undefined;
  } catch {
    return undefined;
  }
}

export class Runner {
  // Goes up whenever Python is ended, and so has lost its variables.
  generation = 0;

  #onProgress;
  #queue = []; // The first request is the one that is being served.
  #download = null; // The AbortController of a download that is under way.
  #runtime = null; // What was downloaded. It is kept, so that starting again needs no network.
  #sandbox = null;
  #ready = false;
  #timer;

  // `onProgress` gets {loaded, total} in bytes during a download, and then a `message` too while Python starts.
  constructor({ onProgress = () => {} } = {}) {
    this.#onProgress = onProgress;
  }

  // Resolves to {ok}, or to {ok: false, stopped, message}, where `stopped` is a key of MESSAGES.
  // What `onOutput` gets is made beside the reader's code, and must not be trusted.
  request(message, onOutput = () => {}) {
    return new Promise((resolve) => {
      this.#queue.push({ text: JSON.stringify(message), onOutput, resolve, outputs: 0, characters: 0 });
      if (this.#queue.length > 1) return;
      if (this.#ready) this.#sendNext();
      else this.#start();
    });
  }

  // Ends Python and every request that is not yet answered.
  stop() {
    this.#end("reader");
  }

  async #start() {
    if (location.protocol === "file:") return this.#end("file");
    if (!globalThis.DecompressionStream) return this.#end("start", "It cannot unpack the download.");
    if (!this.#runtime) {
      const { signal } = (this.#download = new AbortController());
      try {
        this.#runtime = await download(signal, (progress) => signal.aborted || this.#onProgress(progress));
      } catch (error) {
        if (!signal.aborted) this.#end("download", error.message);
      }
      if (signal.aborted) return;
    }
    const { script, files, limits, total } = this.#runtime;
    this.#sandbox = new Sandbox(script, { files, memoryLimitBytes: limits.memory_bytes }, (message) => this.#receive(message));
    this.#limitTime(START_LIMIT_S, "start", `It did not answer in ${START_LIMIT_S} seconds.`);
    this.#onProgress({ loaded: total, total, message: "Starting Python…" });
  }

  #sendNext() {
    clearTimeout(this.#timer);
    if (!this.#queue.length) return;
    const seconds = this.#runtime.limits.time_s;
    this.#limitTime(seconds, "time", seconds);
    this.#sandbox.send(this.#queue[0].text);
  }

  #limitTime(seconds, stopped, detail) {
    this.#timer = setTimeout(() => this.#end(stopped, detail), seconds * 1000);
  }

  #receive(message) {
    const text = typeof message?.text === "string" ? message.text : "";
    const kind = message?.kind;
    const current = this.#queue[0];
    if (kind === "full") {
      this.#end("memory", this.#runtime.limits.memory_bytes);
    } else if (kind === "ready" && !this.#ready) {
      this.#ready = true;
      this.#sendNext();
    } else if (kind === "output" && current) {
      current.characters += text.length;
      if (++current.outputs > MAX_OUTPUTS || current.characters > MAX_OUTPUT_CHARACTERS) return this.#end("output");
      const output = parse(text);
      if (output) current.onOutput(output);
    } else if (kind === "answer" && current) {
      this.#queue.shift().resolve({ ok: parse(text)?.ok === true });
      this.#sendNext();
    } else {
      this.#end(this.#ready ? "crash" : "start", text.slice(-2000));
    }
  }

  // Requests that were waiting end too, since they may count on the variables that are now lost.
  #end(stopped, detail) {
    clearTimeout(this.#timer);
    this.#download?.abort();
    this.#sandbox?.end();
    this.#download = this.#sandbox = null;
    this.#ready = false;
    this.generation++;
    const message = MESSAGES[stopped](detail);
    for (const { resolve } of this.#queue.splice(0)) resolve({ ok: false, stopped, message });
  }
}
