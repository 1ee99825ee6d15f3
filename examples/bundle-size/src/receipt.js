import formats from "./formats.js";

export function receipt(items) {
  const total = items.reduce((sum, item) => sum + item.cents, 0);
  const rows = [...items, { name: "Total", cents: total }];
  return rows.map((row) => row.name.padEnd(12) + formats.money(row.cents)).join("\n");
}
