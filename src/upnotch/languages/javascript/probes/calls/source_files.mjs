// Finds the file that an import means in a bundler or in TypeScript, where Node itself asks for the exact path.
import { existsSync, readFileSync, statSync } from "node:fs";
import path from "node:path";

const SUFFIXES = [".ts", ".tsx", ".mts", ".cts", ".js", ".jsx", ".mjs", ".cjs", ".json"];
// This matches a string, which is kept, or else a comment or a trailing comma.
const NO_JSON = /("(?:[^"\\]|\\.)*")|\/\/.*|\/\*[^]*?\*\/|,(?=\s*[}\]])/g;

// Returns the file for a path that may lack its suffix, name a folder, or say `.js` for `.ts`.
export function findSource(location) {
  const stems = [location, location.replace(/\.[cm]?jsx?$/, ""), path.join(location, "index")];
  const candidates = [location, ...stems.flatMap((stem) => SUFFIXES.map((suffix) => stem + suffix))];
  return candidates.find((file) => existsSync(file) && statSync(file).isFile());
}

// Returns the folder of the nearest tsconfig.json above a file, and its compiler options.
export function compilerSettings(file) {
  for (let folder = path.dirname(file); folder.startsWith(process.cwd()); folder = path.dirname(folder)) {
    const config = path.join(folder, "tsconfig.json");
    if (!existsSync(config)) continue;
    const text = readFileSync(config, "utf8").trim().replace(NO_JSON, "$1").replace(NO_JSON, "$1");
    return { folder, options: JSON.parse(text || "{}").compilerOptions ?? {} };
  }
  return { folder: process.cwd(), options: {} };
}

// Returns the file for an alias such as `@/parse`, by the `paths` of tsconfig.json or else by the usual meaning.
export function findAliased(specifier, importer) {
  const { folder, options } = compilerSettings(importer);
  const aliases = { "@/*": ["src/*"], "~/*": ["src/*"], ...options.paths, ...(options.baseUrl && { "*": ["*"] }) };
  for (const [alias, places] of Object.entries(aliases)) {
    const [start, end] = alias.split("*");
    if (end === undefined ? specifier !== alias : !specifier.startsWith(start)) continue;
    for (const place of places) {
      const location = path.resolve(folder, options.baseUrl ?? ".", place.replace("*", specifier.slice(start.length)));
      if (findSource(location)) return findSource(location);
    }
  }
  return undefined;
}
