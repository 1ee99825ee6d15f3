"""The compilers and bundlers of JavaScript and TypeScript, and the package scripts that may hide them.

upnotch uses this to move the compiling out of a measured command, so that it is not timed. A *step* is one simple
command of a shell line. A *product* is a file that git lacks and that a build may make.
"""

import json
import re

from upnotch.execution.shell import Step
from upnotch.languages.build_tools import BuildTools, Compiler, PackageScript, Product, ReadTracked
from upnotch.languages.source_files import Trait

# This puts the programs of the installed packages on the PATH, as npm does for a script.
WITH_PACKAGES = 'export PATH="$PWD/node_modules/.bin:$PATH"'
_PRODUCT_SUFFIXES = (".js", ".mjs", ".cjs", ".wasm")
# This matches a call of a script with no arguments, such as `npm run -s bench` or `yarn bench`.
_SCRIPT_CALL = re.compile(r"(?:npm|pnpm|yarn|bun)(?: run| run-script| -s| --silent)* ([\w:.-]+)(?: -s| --silent)?")
_OTHER_MANAGER = re.compile(r"\b(pnpm|yarn|turbo|lerna|nx)\b")


def _expand_script(step: Step, read: ReadTracked) -> PackageScript | None:
    """Return the shell line that a step such as `npm run NAME` stands for, or None for any other step.

    A script whose name starts with `build` or `compile` is not expanded, since `BUILD_TOOLS` counts it as a compiler.
    """
    call = _SCRIPT_CALL.fullmatch(" ".join([step.program, *step.words[1:]]))
    if not call or call[1].startswith(("build", "compile")):
        return None
    try:
        scripts = json.loads(read("package.json"))["scripts"]
        # npm runs the script `preNAME` before `NAME`.
        line = " && ".join(scripts[name] for name in (f"pre{call[1]}", call[1]) if name in scripts)
    except (ValueError, KeyError, TypeError):
        return None
    return PackageScript(line, WITH_PACKAGES) if line else None


def _recipe(product: Product) -> str:
    """Return the command that builds the product's package: its `build` script, or else `tsc`.

    The command is empty if the package has neither, or if the product is a file of a sort that such builds do not make.
    """
    from upnotch.languages.javascript.package import Package

    if product.path.suffix not in _PRODUCT_SUFFIXES and product.in_folder(product.path).is_file():
        return ""
    if product.has_manifest("package.json"):
        package = Package.read(product.root, product.folder)
        if script := package.table("scripts").get("build"):
            # Another package manager may want the network, or be missing, so its calls are spelled out.
            return package.command("build") if _OTHER_MANAGER.search(script) else "npm run build"
    return "npx tsc" if product.has_manifest("tsconfig.json") else ""


BUILD_TOOLS = BuildTools(
    compilers=(
        Compiler(
            Trait.BUNDLED,
            is_incremental=False,
            builds=r"tsc|tsup|webpack|rollup|esbuild|vite build|(npm|pnpm|yarn|bun)( run| -\S+)* (build|compile)\S*",
            check_only_option="--noEmit",
        ),
    ),
    product_suffixes=_PRODUCT_SUFFIXES,
    recipe=_recipe,
    expand_script=_expand_script,
)
