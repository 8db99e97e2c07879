// The worker in which Python runs. It has no network, so the page sends it every file. See sandbox.js.

const HOME = "https://runtime.invalid/";

// Reports any growth of WebAssembly's memory beyond the limit. The page then ends this worker.
function limitMemory(limitBytes, onFull) {
  const PAGE_BYTES = 65536;
  const { grow } = WebAssembly.Memory.prototype;
  WebAssembly.Memory.prototype.grow = function (pages) {
    if (this.buffer.byteLength + pages * PAGE_BYTES <= limitBytes) return grow.call(this, pages);
    onFull();
    throw new RangeError("The memory limit is reached.");
  };
}

async function startPython(files) {
  const load = (name) => import(URL.createObjectURL(new Blob([files[name]], { type: "text/javascript" })));
  // Pyodide asks for its files by address. It gets the ones that the page sent.
  globalThis.fetch = async (address) => {
    const file = files[String(address).replace(HOME, "")];
    if (!file) throw new TypeError("Python in the page cannot use the network.");
    return new Response(file, { headers: { "Content-Type": file.type } });
  };
  files["pyodide.asm.wasm"] = new Blob([files["pyodide.asm.wasm"]], { type: "application/wasm" });
  const [{ loadPyodide }, engine] = await Promise.all([load("pyodide.mjs"), load("pyodide.asm.mjs")]);
  const pyodide = await loadPyodide({ indexURL: HOME, createPyodideModule: engine.default, stdin: () => null });
  const extractDir = pyodide.pyimport("site").getsitepackages()[0];
  const bytes = async (name) => new Uint8Array(await files[name].arrayBuffer());
  const wheels = pyodide.pyimport("lzma").decompress(pyodide.toPy(await bytes("wheels.zip.xz")));
  for (const archive of [wheels.toJs(), await bytes("tilewise.zip")]) pyodide.unpackArchive(archive, "zip", { extractDir });
  wheels.destroy();
  const browser = pyodide.pyimport("tilewise.browser");
  browser.start();
  return browser;
}

onmessage = async ({ data: { files, memoryLimitBytes }, ports: [port] }) => {
  const send = (kind, text = "") => port.postMessage({ kind, text });
  limitMemory(memoryLimitBytes, () => send("full"));
  try {
    const browser = await startPython(files);
    port.onmessage = ({ data: request }) => {
      try {
        send("answer", browser.handle(request, (output) => send("output", output)));
      } catch (error) {
        send("crash", String(error));
      }
    };
    send("ready");
  } catch (error) {
    send("crash", String(error));
  }
};
