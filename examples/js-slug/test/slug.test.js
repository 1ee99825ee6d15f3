import { describe, expect, test } from "vitest";

import { anchors, slug } from "../src/slug.js";

describe("slug", () => {
  test.each([
    ["Crème Brûlée!", "creme-brulee"],
    ["  Version 2.0  ", "version-2-0"],
    ["???", "section"],
  ])("of %s", (title, expected) => expect(slug(title)).toBe(expected));
});

test("a repeat gets the first free number", () => {
  expect(anchors(["Use", "Use 2", "Use", "use"])).toEqual(["use", "use-2", "use-3", "use-4"]);
});
