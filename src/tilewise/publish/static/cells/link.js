// Code in an address's fragment, which a browser sends to no server: "#code=1." and the code, deflated, in base64url.

const START = "#code=";
const FORMAT = "1.";
const MAX_BYTES = 200_000;
const TOO_LONG = `A link can hold ${MAX_BYTES / 1000} kB of code, and this is more.`;

export const holdsCode = (fragment) => fragment.startsWith(START);

export async function fragmentOf(code) {
  const text = new Blob([code]);
  if (text.size > MAX_BYTES) throw new RangeError(TOO_LONG);
  const packed = await new Response(text.stream().pipeThrough(new CompressionStream("deflate"))).arrayBuffer();
  const base64 = btoa(Array.from(new Uint8Array(packed), (byte) => String.fromCharCode(byte)).join(""));
  return START + FORMAT + base64.replaceAll("+", "-").replaceAll("/", "_").replaceAll("=", "");
}

/** Resolves to the code in a fragment, or rejects with a sentence for the reader. */
export async function codeOf(fragment) {
  if (!fragment.startsWith(START + FORMAT)) throw new Error("This link is in a format that this book cannot read.");
  let size = 0;
  const limit = new TransformStream({
    transform: (chunk, stream) => ((size += chunk.length) > MAX_BYTES ? stream.error() : stream.enqueue(chunk)),
  });
  try {
    const base64 = fragment.slice((START + FORMAT).length).replaceAll("-", "+").replaceAll("_", "/");
    const packed = new Blob([Uint8Array.from(atob(base64), (char) => char.charCodeAt(0))]);
    const code = await new Response(packed.stream().pipeThrough(new DecompressionStream("deflate")).pipeThrough(limit)).text();
    return code.replace(/\r\n?/g, "\n");
  } catch {
    throw new Error(size > MAX_BYTES ? TOO_LONG : "This link is damaged. It may have been cut short.");
  }
}
