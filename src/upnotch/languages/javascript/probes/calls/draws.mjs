// Describes the texts that a random function gives, by what all its draws have in common. `calls/chance.py` says when.
//
// A candidate is held only to the attributes of the baseline commit's view, so it may be better, but not worse.

// The counts of evenly drawn characters stay within this many standard deviations of Pearson's statistic.
const MOST_DEVIATIONS = 7;
let hasUsedMathRandom = false;

// Call this before the project is loaded, which may keep `Math.random`.
export function watchMathRandom() {
  const { random } = Math;
  Math.random = () => ((hasUsedMathRandom = true), random());
}

function isEven(counts) {
  const expected = counts.reduce((sum, count) => sum + count, 0) / counts.length;
  const statistic = counts.reduce((sum, count) => sum + (count - expected) ** 2 / expected, 0);
  return statistic < counts.length + MOST_DEVIATIONS * Math.sqrt(2 * counts.length);
}

// Returns the view of `count` results of `draw`.
export async function viewDraws(draw, count) {
  hasUsedMathRandom = false;
  const texts = [];
  while (texts.length < count) texts.push(String(await draw()));
  const counts = new Map();
  for (const character of texts.join("")) counts.set(character, (counts.get(character) ?? 0) + 1);
  const lengths = new Set(texts.map((text) => text.length));
  const attributes = { alphabet: [...counts.keys()].sort().join("") };
  if (lengths.size === 1) attributes.length = texts[0].length;
  if (new Set(texts).size === count) attributes.neverRepeats = true;
  if (isEven([...counts.values()])) attributes.usesItsAlphabetEvenly = true;
  if (!hasUsedMathRandom) attributes.doesWithoutMathRandom = true;
  return ["object", "(random texts)", attributes];
}
