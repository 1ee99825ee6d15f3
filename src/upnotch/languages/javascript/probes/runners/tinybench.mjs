// Has upnotch time the tasks of tinybench.
//
// tinybench itself is given an empty function for each task, and runs that for an instant after upnotch has timed the
// real one. So the script gets events and results in the shape of its own version.
import { serveTask, tidyTitles } from "../serve.mjs";
import { runInTurn } from "../steps.mjs";

const FOR_AN_INSTANT = { time: 0, iterations: 8, warmupTime: 0, warmupIterations: 1 };

export function adaptTinybench(tinybench) {
  class Bench extends tinybench.Bench {
    #title;
    #hooks;

    constructor({ setup, teardown, ...options } = {}) {
      super({ ...options, ...FOR_AN_INSTANT });
      this.#title = options.name;
      this.#hooks = { setup, teardown };
    }

    add(name, fn, hooks) {
      super.add(name, () => {});
      const task = this.getTask(name);
      const { run, runSync } = task;
      const serve = () => runInTurn(serveTask(tidyTitles(this.#title, name), task, fn, hooks, this.#hooks));
      task.run = async () => {
        await serve();
        return run.call(task);
      };
      task.runSync = () => {
        serve();
        return runSync.call(task);
      };
      return this;
    }
  }
  return { ...tinybench, Bench };
}
