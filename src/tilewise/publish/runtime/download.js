// Gets the files that manifest.json lists: from the browser's cache, or else from the book's own folder.

const MANIFEST_VERSION = 1;
const FOLDER = new URL(".", import.meta.url);
// Several books can share a site, and each removes from its cache what it no longer lists.
const CACHE_NAME = `tilewise-run-1:${FOLDER.pathname}`;
const ATTEMPTS = 3;
const RETRY_DELAY_MS = 500;
const SILENCE_LIMIT_MS = 30_000;

// Returns the file's bytes as they came. Gives up if none arrive for a while.
async function get(address, options, signal, onBytes = () => {}) {
  const request = new AbortController();
  const cancel = () => request.abort(signal.reason);
  let timer;
  const restartTimer = () => {
    clearTimeout(timer);
    timer = setTimeout(() => request.abort(new Error("the server stopped answering")), SILENCE_LIMIT_MS);
  };
  signal.throwIfAborted();
  signal.addEventListener("abort", cancel);
  try {
    restartTimer();
    const response = await fetch(new URL(address, FOLDER), { ...options, signal: request.signal });
    if (!response.ok) throw new Error(`the server answered ${response.status} for ${address}`);
    const reader = response.body.getReader();
    const chunks = [];
    let count = 0;
    for (let next = await reader.read(); !next.done; next = await reader.read()) {
      restartTimer();
      chunks.push(next.value);
      onBytes((count += next.value.length));
    }
    return new Blob(chunks);
  } catch (error) {
    throw error instanceof TypeError ? new Error("the connection failed") : error;
  } finally {
    clearTimeout(timer);
    signal.removeEventListener("abort", cancel);
  }
}

// Throws if the file is cut short or damaged, since gzip has a checksum.
async function unpack(blob) {
  const stream = blob.stream().pipeThrough(new DecompressionStream("gzip"));
  return new Blob([await new Response(stream).arrayBuffer()]);
}

// Storage can be absent (plain http), forbidden or full. Everything works without it, but downloads again.
async function withCache(action) {
  try {
    return await action(await caches.open(CACHE_NAME));
  } catch {
    return undefined;
  }
}

async function getFile({ address }, isRetry, signal, onBytes) {
  const url = new URL(address, FOLDER);
  const kept = await withCache(async (cache) => unpack(await (await cache.match(url)).blob()));
  if (kept) return kept;
  const packed = await get(address, { cache: isRetry ? "reload" : "force-cache" }, signal, onBytes);
  const file = await unpack(packed).catch(() => Promise.reject(new Error(`${address} arrived damaged`)));
  await withCache((cache) => cache.put(url, new Response(packed)));
  return file;
}

async function getManifest(signal) {
  const text = await (await get("manifest.json", { cache: "no-cache" }, signal)).text();
  let manifest;
  try {
    manifest = JSON.parse(text);
  } catch {
    throw new Error("manifest.json arrived damaged");
  }
  if (manifest.version !== MANIFEST_VERSION) throw new Error("the book has changed, so reload this page");
  return manifest;
}

async function getAll(isRetry, signal, onProgress) {
  const { files, limits } = await getManifest(signal);
  const script = await (await get("worker.js", { cache: "no-cache" }, signal)).text();
  const listed = Object.values(files);
  await withCache(async (cache) => {
    const current = new Set(listed.map(({ address }) => new URL(address, FOLDER).href));
    for (const request of await cache.keys()) if (!current.has(request.url)) await cache.delete(request);
  });

  const sum = (numbers) => numbers.reduce((a, b) => a + b, 0);
  const total = sum(listed.map(({ bytes }) => bytes));
  const counts = listed.map(() => 0);
  const results = await Promise.allSettled(
    listed.map(async (entry, index) => {
      const file = await getFile(entry, isRetry, signal, (count) => {
        counts[index] = Math.min(count, entry.bytes);
        onProgress({ loaded: sum(counts), total });
      });
      counts[index] = entry.bytes;
      return file;
    }),
  );
  const failure = results.find(({ status }) => status === "rejected");
  if (failure) throw failure.reason;
  const blobs = Object.keys(files).map((name, index) => [name, results[index].value]);
  return { files: Object.fromEntries(blobs), script, limits, total };
}

// Each attempt reads the manifest again, since the book may have been published anew in the meantime.
export async function download(signal, onProgress) {
  for (let attempt = 1; ; attempt++) {
    try {
      return await getAll(attempt > 1, signal, onProgress);
    } catch (error) {
      if (attempt === ATTEMPTS || signal.aborted) throw error;
      await new Promise((resume) => setTimeout(resume, RETRY_DELAY_MS * attempt));
    }
  }
}
