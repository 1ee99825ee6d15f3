// Plays a case, which is a list of steps that are one call each, and describes how each came out.
import { setImmediate } from "node:timers/promises";
import { types } from "node:util";

import { Builder } from "./builder.mjs";
import { viewDraws } from "./draws.mjs";
import { isDeliberate, noted, takePollution } from "./surroundings.mjs";
import { judge, store } from "./user_functions.mjs";
import { isIterator, isObject } from "./values.cjs";
import { Viewer, drain, viewShape } from "./views.mjs";

const { apply, construct, getPrototypeOf } = Reflect;
const { stringify } = JSON;
const now = process.hrtime.bigint;
const MOST_ASYNC_ITEMS = 200;
// A callback is waited for during this many turns of the event loop.
const MOST_TURNS = 3;
// A larger result is not looked at again after the next call.
const LONGEST_REVISITED_VIEW = 20_000;
const MINUS_ZERO = /(?<![\w.-])-0(?![\w.])/;

// This can look at the latest plain result again, and has its view as it was then.
let previous;

// Returns a step's call, ready to be made: the function, its `this`, and its arguments.
export function prepare(step, builder) {
  const { holder, key, value } = builder.locate(step.f);
  const args = step.args.map(builder.build);
  if (step.assign) return { fn: (item) => void (holder[key] = item), holder, args };
  if (typeof value !== "function") throw new Error(`${step.name} is not a function`);
  return { fn: step.new ? (...given) => construct(value, given) : value, holder, args };
}

// Returns the names of an error's class and of its bases. An error that rejects a promise is another than one thrown.
function errorNames(error, isRejection) {
  const names = [];
  for (let each = isObject(error) && getPrototypeOf(error); each; each = getPrototypeOf(each))
    names.push(String(each.constructor?.name));
  return (names.length > 0 ? names : [typeof error]).map((name) => (isRejection ? `${name} (as a rejection)` : name));
}

export function raised(error, step, isRejection) {
  const [name] = errorNames(error, false);
  return { raises: errorNames(error, isRejection), deliberate: isDeliberate(error) || step.raised === name };
}

// Makes a call, and returns its result or its error. A promise is awaited, and a generator read to its end.
async function settle({ fn, holder, args }, step) {
  let isPromise = false;
  try {
    let result = apply(fn, holder, args);
    isPromise = types.isPromise(result);
    if (isPromise) result = await result;
    if (!isIterator(result)) return { result, isPromise };
    if (result[Symbol.iterator]) return { result: drain(result).values(), isPromise };
    const items = [];
    for await (const item of result) if (items.push(item) >= MOST_ASYNC_ITEMS) break;
    return { result: items.values(), isPromise: true };
  } catch (error) {
    return { failure: raised(error, step, isPromise) };
  }
}

// Returns the view of a result, as far as the step's marks let it be compared.
export function viewResult(result, isPromise, step, viewer) {
  let view;
  if (step.handle) view = ["opaque", "handle"];
  else if (step.answers && result === undefined) view = ["value", "undefined"];
  else view = step.random ? viewShape(result) : viewer.view(result);
  return isPromise && view?.[0] !== "opaque" ? ["data", "Promise", { "": view }] : view;
}

function describe(step, call, { result, isPromise }, builder) {
  const written = stringify([step.f, step.args]);
  const ofResult = new Viewer(step.reads, MINUS_ZERO.test(written));
  const outcome = { value: viewResult(result, isPromise, step, ofResult) };
  const isData = (value, place) =>
    typeof value === "object" && value && !["ref", "global"].includes(step.args[place][0]);
  const data = call.args.filter(isData);
  const ofArguments = new Viewer(step.reads);
  // What a call leaves in its arguments is left to chance as much as its result.
  if (!step.random && (data.length > 0 || builder.heard.length > 0)) {
    const heard = builder.heard.splice(0);
    outcome.arguments = ofArguments.view(data);
    if (heard.length > 0)
      outcome.arguments = ["data", "", { "": outcome.arguments, ".callbacks": new Viewer(step.reads).view(heard) }];
  }
  const shared = [...ofResult.containers].filter((each) => ofArguments.containers.has(each));
  if (shared.length > 0) outcome.shares = shared.some((each) => data.includes(each)) ? 2 : 1;
  if (noted.printed) outcome.printed = noted.printed;
  // A method may well change what an earlier one has returned, so this holds only among functions.
  const isAlone = !written.includes('["ref",') && !step.random && !step.handle;
  if (isAlone && previous && previous.look() !== previous.text) outcome.overwrites = true;
  const look = () => stringify(new Viewer(step.reads).view(result));
  const text = isAlone && ofResult.containers.has(ArrayBuffer.isView(result) ? result.buffer : result) && look();
  previous = text && text.length < LONGEST_REVISITED_VIEW ? { look, text } : undefined;
  return outcome;
}

// Plays the steps. Returns their outcomes, the nanoseconds of the timed calls, and those spent on viewing.
//
// The timed steps are first played `repeats` times, on the same objects of the project's. `onClock` is called then.
// With `mayDraw`, a step that has "draws" is called so often.
export async function play(steps, { repeats = 0, onClock = () => {}, mayDraw = false } = {}) {
  const builder = new Builder();
  const played = { outcomes: [], ns: 0, view_ns: 0 };
  const firstTimed = steps.findIndex((step) => step.timed);
  for (const [index, step] of steps.entries()) {
    if (index === firstTimed) {
      for (let left = repeats; left > 0; left--) await rehearse(steps, builder);
      onClock();
    }
    if (!step.name) continue;
    const outcome = await playStep(step, index, builder, played);
    if (mayDraw && step.draws && "value" in outcome) {
      outcome.value = await viewDraws(async () => (await settle(prepare(step, builder), step)).result, step.draws);
    }
    played.outcomes.push({ step: index, ...outcome });
    if (outcome.unbuilt) return played;
  }
  // The objects that the case has made are looked at again, since later calls may have changed them.
  const objects = steps.flatMap((step, index) =>
    step.new && !step.random && index < steps.length - 1 ? [builder.results[index]] : [],
  );
  if (objects.length > 0) played.outcomes.at(-1).objects = new Viewer(steps[0].reads).view(objects);
  return played;
}

async function playStep(step, index, builder, played) {
  let call;
  try {
    call = prepare(step, builder);
  } catch (error) {
    return { unbuilt: String(error?.message) };
  }
  noted.printed = "";
  const started = now();
  const settled = await settle(call, step);
  const ended = now();
  // A function in Node's older style returns nothing, and gives its answer to a callback a moment later.
  const mayAnswerLater = settled.result === undefined && typeof call.args.at(-1) === "function";
  for (let turn = 0; mayAnswerLater && builder.heard.length === 0 && turn < MOST_TURNS; turn++) await setImmediate();
  const polluted = takePollution();
  builder.results[index] = settled.result;
  if (settled.failure) previous = undefined;
  const outcome = settled.failure ?? describe(step, call, settled, builder);
  if (polluted) outcome.polluted = new Viewer().view(polluted);
  if (step.store && !settled.failure) outcome.stored = store(settled.result);
  if (step.consult && !settled.failure) Object.assign(outcome, await judge(step, builder, settled.result));
  if (step.timed) played.ns += Number(ended - started);
  played.view_ns += Number(now() - ended);
  return outcome;
}

async function rehearse(steps, builder) {
  for (const [index, step] of steps.entries()) {
    try {
      if (step.timed) builder.results[index] = (await settle(prepare(step, builder), step)).result;
    } catch {
      // The step that counts will show the same failure.
    }
  }
  builder.heard.length = 0;
}
