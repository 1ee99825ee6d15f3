// The channel between upnotch and a Node process: one line of JSON each way. Reading blocks, so nothing runs in
// a process while it waits for its turn.
import { readSync, writeSync } from "node:fs";

// These are taken before the project is loaded, since its code or its mocks may replace them.
const read = readSync;
const write = writeSync;
const { parse, stringify } = JSON;

const LONGEST_COMMAND_BYTES = 2 ** 16;
const NEWLINE = 0x0a;
const MOST_MESSAGE_LINES = 8;
const MOST_STACK_FRAMES = 3;
// This matches a stack frame that is in a library, in Node or in the probe.
export const FOREIGN_FRAME = /node_modules|node:|javascript.probes|\(<anonymous>\)/;

// Returns the functions that send a message to upnotch and receive a command from it, over this file descriptor.
export function channel(descriptor) {
  const buffer = Buffer.alloc(LONGEST_COMMAND_BYTES);
  return {
    send(message) {
      // With no prototype, the message cannot inherit a `toJSON` from the project.
      const bytes = Buffer.from(`${stringify({ __proto__: null, ...message })}\n`);
      let sent = 0;
      while (sent < bytes.length) sent += write(descriptor, bytes, sent);
    },
    // upnotch never sends a second command before the first has its answer, so a newline ends what there is to read.
    receive() {
      let length = 0;
      while (buffer[length - 1] !== NEWLINE) {
        try {
          const count = read(descriptor, buffer, length, buffer.length - length, null);
          // Reading nothing means that upnotch has closed the channel.
          if (count === 0) process.kill(process.pid, "SIGKILL");
          length += count;
        } catch (error) {
          if (error.code !== "EINTR") throw error;
        }
      }
      return parse(buffer.toString("utf8", 0, length));
    },
  };
}

// Replaces each half of a surrogate pair that stands alone. JSON may hold one, but upnotch would refuse it.
export function wellFormed(text) {
  return Buffer.from(text).toString();
}

// Returns the start of an error's message, and the first stack frames that are in the project's own code.
export function describeError(error) {
  const frames = String(error?.stack ?? "").match(/^\s+at .*/gm) ?? [];
  const ownFrames = frames.filter((frame) => !FOREIGN_FRAME.test(frame)).slice(0, MOST_STACK_FRAMES);
  const message = error?.message ? `${error.name}: ${error.message}` : String(error);
  return wellFormed([...message.split("\n").slice(0, MOST_MESSAGE_LINES), ...ownFrames].join("\n"));
}
