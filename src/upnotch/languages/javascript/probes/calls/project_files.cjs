// Says which files hold the project's code, as opposed to its tests, its benchmarks and its dependencies.
'use strict';

const { readFileSync } = require('node:fs');
const { fileURLToPath } = require('node:url');

// `scope` has the files that an experiment may edit, and `tracked` all that no build makes. `folder` gets the tapes.
const settings = JSON.parse(readFileSync(process.env.UPNOTCH_RECORD, 'utf8'));
const scope = new Set(settings.scope);
const tracked = new Set(settings.tracked);
// Any other file was made by the build, and is the project's code unless its path looks like this.
const NO_PRODUCT = /(^|\/)(node_modules\/|\.)|\.config\.|(^|[/._-])(tests?|specs?|bench(marks?)?)[/._-]/;

// Returns the path from the checkout's root of a file of the project's, given its path or its URL. Otherwise null.
function projectFile(location) {
  if (typeof location !== 'string') return null;
  const file = location.startsWith('file:') ? fileURLToPath(location) : location;
  if (!file.startsWith(`${settings.root}/`) || !/\.[cm]?[jt]sx?$/.test(file)) return null;
  const relative = file.slice(settings.root.length + 1);
  return scope.has(relative) || !(tracked.has(relative) || NO_PRODUCT.test(relative)) ? relative : null;
}

module.exports = { projectFile, settings };
