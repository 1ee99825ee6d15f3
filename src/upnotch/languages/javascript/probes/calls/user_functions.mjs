// Calls the user's `oracle.accept` and `oracle.inputs`. `oracle/acceptance.py` describes the keys and the verdicts.
import { Builder, exportsOf } from "./builder.mjs";
import { encodeAll } from "./encoder.cjs";

// Returns the function at an address such as `test/check.js:isValid`.
function functionAt(address) {
  const [, file, name] = /(.*):(.*)/.exec(address);
  const exports = exportsOf(file);
  const fn = exports[name] ?? exports.default?.[name];
  if (typeof fn !== "function") throw new Error(`${file} exports no function ${name}`);
  return fn;
}

function failure(error) {
  return `raises ${error?.name}: ${String(error?.message).split("\n")[0]}`;
}

// Returns a result in a form that another checkout can load.
export function store(result) {
  try {
    return JSON.stringify(encodeAll([result])[0]);
  } catch {
    return undefined;
  }
}

// Returns the verdicts on the step's own result, and on the stored one if there is one.
export async function judge(step, builder, result) {
  const [address, stored] = step.consult;
  async function verdict(answer) {
    try {
      const accept = functionAt(address);
      const args = [...step.args.map(builder.build), answer];
      // A function with a parameter to spare gets the baseline commit's answer there.
      const isRight = await accept(...args, ...(accept.length > args.length ? [result] : []));
      if (isRight === undefined) return "passes";
      return isRight ? "accepts" : "rejects";
    } catch (error) {
      return error?.name === "AssertionError" ? "rejects" : failure(error);
    }
  }
  const own = await verdict(result);
  return stored ? { own, offered: await verdict(new Builder().build(JSON.parse(stored))) } : { own };
}

// Returns the specs of the arguments that `oracle.inputs` makes for a seed, or else a `problem`.
export async function makeArguments(address, seed) {
  try {
    const args = await functionAt(address)(seed);
    return { args: encodeAll(Array.isArray(args) ? args : [args]) };
  } catch (error) {
    return { problem: failure(error) };
  }
}
