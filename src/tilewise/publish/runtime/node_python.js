// Runs a Python script on Pyodide in Node. python.py writes the job.
import { realpathSync } from "node:fs";

const job = JSON.parse(process.argv[2]);
const { loadPyodide } = await import(job.pyodide);
const pyodide = await loadPyodide({ env: { PYTHONDONTWRITEBYTECODE: "1" } });
const { FS } = pyodide;

// Returns the path that Python sees: the same as outside, with C:\a written as /C/a.
const inside = (path) => realpathSync(path).replace(/^(\w):/, "/$1").replaceAll("\\", "/");

const folders = new Map([job.root, ...job.path, "."].map((folder) => [inside(folder), realpathSync(folder)]));
const mounted = [];
for (const place of [...folders.keys()].sort()) {
  if (place === "/" || mounted.some((outer) => place.startsWith(`${outer}/`))) continue;
  FS.mkdirTree(place);
  FS.mount(FS.filesystems.NODEFS, { root: folders.get(place) }, place);
  mounted.push(place);
}
FS.chdir(inside("."));

const [script, ...rest] = job.argv;
const sys = pyodide.pyimport("sys");
sys.argv = pyodide.toPy([inside(script), ...rest]);
sys.path.extend(job.path.map(inside));
try {
  pyodide.pyimport("runpy").run_path.callKwargs(inside(script), { run_name: "__main__" });
} catch (error) {
  const code = error.type === "SystemExit" ? (sys.last_exc.code ?? 0) : error.message;
  if (typeof code !== "number") console.error(String(code));
  process.exitCode = typeof code === "number" ? code : 1;
}
sys.stdout.flush();
