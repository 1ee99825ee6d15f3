// Runs the script that its first argument names, as Node does when no option has it load modules.
//
// upnotch's `--import` makes Node load any script as a module, past a compiler such as ts-node that hooks `require`.
const Module = require("node:module");

process.argv.splice(1, 1);
Module._load(process.argv[1], null, true);
