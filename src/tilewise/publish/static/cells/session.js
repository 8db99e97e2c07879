// The page's one Python, and the queue of cells that wait for it. Python itself works out which earlier cells must run.

export class Session {
  #cells;
  #runner = null;
  #queue = Promise.resolve();
  #current = null;
  /** The last job that was sent to Python. */
  previous = null;

  /** `cells` are all of the page's code cells, in order. Each has its `text`. */
  constructor(cells) {
    this.#cells = cells;
  }

  textBefore(cell) {
    return this.#cells.slice(0, this.#cells.indexOf(cell)).map(({ text }) => text);
  }

  /**
   * Calls `work(request)` in its turn, and resolves to its result. `job` is `{cell, onProgress}`.
   * `request(message, onOutput)` resolves to `{ok, stopped?, message?}`.
   */
  enqueue(job, work) {
    const turn = this.#queue.then(() => this.#perform(job, work));
    this.#queue = turn;
    return Promise.race([turn, new Promise((resolve) => (job.leave = resolve))]);
  }

  /** Ends a job. One that is only waiting leaves the queue, and Python goes on. */
  stop(job) {
    job.isStopped = true;
    if (job === this.#current && this.#runner) this.#runner.stop();
    else job.leave({ ok: false, stopped: true });
  }

  get isBusy() {
    return this.#current !== null;
  }

  async #perform(job, work) {
    if (job.isStopped) return null;
    this.#current = job;
    try {
      if (!this.#runner) {
        job.onProgress({});
        const { Runner } = await import("../run/client.js");
        this.#runner = new Runner({ onProgress: (progress) => this.#current?.onProgress(progress) });
      }
      const stopped = { ok: false, stopped: true };
      return await work(async (message, onOutput) => (job.isStopped ? stopped : this.#runner.request(message, onOutput)));
    } catch (error) {
      return { ok: false, message: `Python did not load. Check your connection, and reload the page. (${error.message})` };
    } finally {
      this.#current = null;
      this.previous = job;
    }
  }
}
