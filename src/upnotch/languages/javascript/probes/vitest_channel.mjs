// One line of JSON each way. Reading blocks, so nothing runs in a process while it waits for its turn.
import { readSync, writeSync } from "node:fs";

// Taken now, since the project's code or its mocks may replace them.
const [read, write, { parse, stringify }] = [readSync, writeSync, JSON];

export function channel(descriptor) {
  const buffer = Buffer.alloc(2 ** 16);
  return {
    send(message) {
      const bytes = Buffer.from(`${stringify({ __proto__: null, ...message })}\n`);
      for (let sent = 0; sent < bytes.length; ) sent += write(descriptor, bytes, sent);
    },
    // upnotch never sends a second command before the first has its answer.
    receive() {
      let length = 0;
      while (buffer[length - 1] !== 10) {
        try {
          const more = read(descriptor, buffer, length, buffer.length - length, null);
          if (!more) process.kill(process.pid, "SIGKILL");
          length += more;
        } catch (error) {
          if (error.code !== "EINTR") throw error;
        }
      }
      return parse(buffer.toString("utf8", 0, length));
    },
  };
}

// JSON may hold half a surrogate pair, which upnotch would refuse.
export const whole = (text) => Buffer.from(text).toString();

export function explain(error) {
  const frames = String(error?.stack ?? "").match(/^\s+at .*/gm) ?? [];
  const own = frames.filter((frame) => !/node_modules|node:|vitest_worker/.test(frame)).slice(0, 3);
  const said = error?.message ? `${error.name}: ${error.message}` : String(error);
  return whole([...said.split("\n").slice(0, 8), ...own].join("\n"));
}
