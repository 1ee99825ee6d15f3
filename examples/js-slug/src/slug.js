/** "Crème Brûlée!" becomes "creme-brulee". */
export function slug(title) {
  const plain = title.normalize("NFD").replace(/\p{M}/gu, "").toLowerCase();
  return (plain.match(/[a-z0-9]+/g) ?? ["section"]).join("-");
}

/** A different anchor for each heading of a page. A repeat gets the first free number. */
export function anchors(headings) {
  const taken = [];
  for (const heading of headings) {
    let anchor = slug(heading);
    for (let number = 2; taken.includes(anchor); number++) anchor = `${slug(heading)}-${number}`;
    taken.push(anchor);
  }
  return taken;
}
