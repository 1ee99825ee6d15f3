// Replays recorded calls on the checkout that it is started in. The argument is a file with the request, as JSON.
import { readFileSync, unlinkSync } from "node:fs";

// Python writes these numbers into its JSON. The first alternative skips strings.
const NOT_FINITE = /"[^"\\]*(?:\\.[^"\\]*)*"|(NaN|-?Infinity)/g;
const { exit } = process;

// The file is removed before the project is loaded, which could otherwise read the inputs ahead of time.
const [file] = process.argv.splice(2);
const text = readFileSync(file, "utf8");
unlinkSync(file);
const request = JSON.parse(text.replace(NOT_FINITE, (match, number) => (number ? `["number",[],"${number}"]` : match)));

// What the project leaves behind in one case is no fault of the case that happens to be running.
process.on("unhandledRejection", () => {});
if (request.mode === "time") await (await import("./timing.mjs")).timeAll(request);
else await (await import("./answers.mjs")).answerAll(request);
exit(0);
