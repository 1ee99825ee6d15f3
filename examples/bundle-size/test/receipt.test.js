import assert from "node:assert/strict";
import test from "node:test";

import { receipt } from "../src/receipt.js";

test("a receipt ends with its total", () => {
  const items = [{ name: "Tea", cents: 250 }, { name: "Scone", cents: 305 }];
  assert.equal(receipt(items), "Tea         $2.50\nScone       $3.05\nTotal       $5.55");
});
