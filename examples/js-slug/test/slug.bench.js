import { bench, describe } from "vitest";

import { anchors } from "../src/slug.js";

const parts = ["Added", "Changed", "Fixed", "Déprécié"];
const changelog = Array.from({ length: 30 }, (_, n) => [`Version 1.${n}`, ...parts]).flat();

describe("anchors", () => {
  bench("of a changelog", () => {
    anchors(changelog);
  });
});
