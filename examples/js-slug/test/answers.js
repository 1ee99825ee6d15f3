// For `oracle.command`: prints the anchors of headings drawn from UPNOTCH_SEED.
import { anchors } from "../src/slug.js";

let state = Number(process.env.UPNOTCH_SEED ?? 1);
const letters = "aAé2- ?";
const letter = () => letters[(state = (state * 48271) % 2147483647) % letters.length];
console.log(anchors(Array.from({ length: 500 }, () => letter() + letter() + letter())).join("\n"));
