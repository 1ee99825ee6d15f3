// Runs code that waits only where it has to.
//
// A script may expect a benchmark to be over when `suite.run()` returns, and goes on to change the inputs. So the probe
// cannot use `await`, which always lets the script go on first. It writes *steps* instead: a generator in which
// `yield value` stands for `await value`.

// Runs the steps. Returns their result, or a promise of it once they have yielded a promise.
export function runSteps(steps) {
  let state = steps.next();
  while (!state.done) {
    if (state.value?.then) return finishSteps(steps, state);
    state = steps.next(state.value);
  }
  return state.value;
}

async function finishSteps(steps, state) {
  while (!state.done) {
    let value;
    try {
      value = state.value?.then ? await state.value : state.value;
    } catch (error) {
      state = steps.throw(error);
      continue;
    }
    state = steps.next(value);
  }
  return state.value;
}

// This is the promise of the latest steps that `runInTurn` could not finish at once, until they have finished.
let unfinished = null;

// Runs the steps as `runSteps` does, but only after all that were started here before. Two suites that a script starts
// together then come in the same order in every process.
export function runInTurn(steps) {
  const result = unfinished ? unfinished.then(() => runSteps(steps)) : runSteps(steps);
  if (!result?.then) return result;
  const finished = result.finally(() => {
    if (unfinished === finished) unfinished = null;
  });
  unfinished = finished;
  return finished;
}
