/**
 * Calls `receive` with each line of a stream, in time that is linear in a line's length.
 * @param {NodeJS.ReadableStream} stream
 * @param {(line: string) => void} receive
 */
export function onLines(stream, receive) {
  let pending = "";
  stream.setEncoding("utf8");
  stream.on("data", (/** @type {string} */ chunk) => {
    const parts = chunk.split("\n");
    parts[0] = pending + parts[0];
    pending = parts.pop() ?? "";
    parts.forEach((line) => receive(line));
  });
}
