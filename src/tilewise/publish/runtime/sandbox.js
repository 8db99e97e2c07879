// Starts a worker that cannot reach the network, the page, or what the book stores in the browser.
// The reader's code can call JavaScript, and a playground link can carry a stranger's code.

// A worker from a data: address has no origin, and inherits this policy from the frame that starts it.
const POLICY = "default-src 'none'; script-src 'unsafe-inline' 'unsafe-eval' blob: data:; worker-src data:";

// Runs in the frame, from its text, so it can use no name from this module.
function startWorker() {
  onmessage = ({ source, data: { script, settings }, ports: [workerPort, errorPort] }) => {
    if (source !== parent) return;
    const address = `data:text/javascript,${encodeURIComponent(script)}`;
    window.worker = new Worker(address, { type: "module" });
    window.worker.onerror = (event) => {
      event.preventDefault();
      errorPort.postMessage({ kind: "crash", text: event.message ?? "The worker did not load." });
    };
    window.worker.postMessage(settings, [workerPort]);
  };
}

export class Sandbox {
  #frame = document.createElement("iframe");
  #worker = new MessageChannel();
  #errors = new MessageChannel();

  // The worker's first message is `settings`, with a port. What it sends there goes to `onMessage`.
  constructor(script, settings, onMessage) {
    const channels = [this.#worker, this.#errors];
    for (const { port1 } of channels) port1.onmessage = ({ data }) => onMessage(data);
    const frame = this.#frame;
    // Chromium gives a hidden frame's process the lowest priority, so this one is a clear pixel on the screen.
    frame.style.cssText = "position: fixed; left: 0; bottom: 0; width: 1px; height: 1px; border: 0; opacity: 0";
    Object.assign(frame, { title: "Python", inert: true, ariaHidden: true, tabIndex: -1 });
    frame.setAttribute("sandbox", "allow-scripts");
    frame.srcdoc = `<meta http-equiv="Content-Security-Policy" content="${POLICY}"><script>(${startWorker})()</script>`;
    const ports = channels.map(({ port2 }) => port2);
    frame.addEventListener("load", () => frame.contentWindow.postMessage({ script, settings }, "*", ports), { once: true });
    document.body.append(frame);
  }

  send(message) {
    this.#worker.port1.postMessage(message);
  }

  // Removing the frame ends its worker, and any worker that the reader's code started.
  end() {
    for (const { port1 } of [this.#worker, this.#errors]) {
      port1.onmessage = null;
      port1.close();
    }
    this.#frame.remove();
  }
}
