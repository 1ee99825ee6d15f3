"""Compiled modules come from each side's own source. A real compiler builds them."""

import subprocess
import sys
import sysconfig
import tomllib
from pathlib import Path

import pytest
from support import FAST_START, needs

HAS_HEADERS = Path(sysconfig.get_path("include"), "Python.h").exists()
pytestmark = [
    pytest.mark.slow,
    needs("cc", sysconfig.get_config_var("CC").split()[0]),
    pytest.mark.skipif(not HAS_HEADERS, reason="needs Python.h (`apt install python3-dev`)"),
]

MODULE = """
#include <Python.h>
static PyObject *total(PyObject *self, PyObject *n) {
    volatile long sum = 0;
    for (long i = 0; i < ROUNDS; i++) sum += i;
    return PyLong_FromLong(2 * PyLong_AsLong(n));
}
static PyMethodDef methods[] = {{"total", total, METH_O}, {NULL}};
static PyModuleDef module = {PyModuleDef_HEAD_INIT, "_fast", NULL, -1, methods};
static PyTypeObject Till = {
    PyVarObject_HEAD_INIT(NULL, 0) "shop._fast.Till", sizeof(PyObject),
    .tp_flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE, .tp_methods = methods, .tp_new = PyType_GenericNew,
};
PyMODINIT_FUNC PyInit__fast(void) {
    PyObject *made = PyModule_Create(&module);
    PyModule_AddType(made, &Till);
    return made;
}
"""
PACKAGE = """
    try:
        from ._fast import total
    except ImportError:
        def total(n):
            return 2 * n
"""
# An optional module: a failure to compile it still exits 0.
SETUP = """
    from setuptools import Extension, setup
    setup(name="shop", packages=["shop"], ext_modules=[Extension("shop._fast", ["csrc/fast.c"], optional=True)])
"""
BENCHMARK = "import shop\ndef test_total(benchmark):\n    assert benchmark(shop.total, 2) == 4\n"


def extension(project):
    project.env |= FAST_START
    project.write(".gitignore", "*.so\nbuild/\n")
    project.write("setup.py", SETUP)
    project.write("csrc/fast.c", MODULE.replace("ROUNDS", "1"))
    project.write("shop/__init__.py", PACKAGE)
    project.write("tests/test_speed.py", BENCHMARK)
    project.commit()


def test_init_finds_the_build_and_each_side_compiles_its_own(project):
    extension(project)
    subprocess.run([sys.executable, "setup.py", "-q", "build_ext", "--inplace"], cwd=project.root, check=True)
    method = "def test_method(benchmark):\n    benchmark(shop._fast.Till().total, 2)\n"
    project.write("tests/test_speed.py", BENCHMARK + method)
    project.commit()
    project.run("init").ok()
    config = tomllib.loads(project.read("upnotch.toml"))
    assert (config["scope"], config["gates"]["build"], config.get("carry")) == (["shop/", "csrc/"], "auto", None)
    assert project.run("baseline").ok()["oracle"] == {"checked": 2, "of": 2}
    project.write("csrc/fast.c", MODULE.replace("ROUNDS", "no_such_name"))
    project.run("try", "broken").expect("CRASH", "typecheck_failed", "shop._fast", "no_such_name")
    project.write("csrc/fast.c", MODULE.replace("ROUNDS", "100000"))
    project.run("try", "slow").expect("DISCARD", "guard_regression")
    project.write("csrc/fast.c", MODULE.replace("ROUNDS", "1").replace("2 *", "3 *"))
    project.run("try", "wrong").expect("FAIL", "tests_failed")


def test_a_build_of_the_users_own_cannot_leave_the_old_module_in_place(project):
    extension(project)
    project.write("tests/data.txt", "")
    project.metric(gates={"build": "python setup.py build_ext --inplace"}, scope=["src/", "shop/", "csrc/"]).baseline()
    project.write("csrc/fast.c", "not C")
    project.attempt(1).expect("CRASH", "typecheck_failed", "shop._fast")
    project.write("csrc/fast.c", MODULE.replace("ROUNDS", "1").replace("PyModule_Create", "no_such_symbol"))
    project.attempt(1).expect("CRASH", "typecheck_failed")


def test_a_module_that_nothing_builds_is_named(project):
    extension(project)
    project.write("shop/_fast.so", "stale")
    assert project.metric(scope=["src/", "shop/"], carry=["*.so"]).baseline().warns("shop/_fast.so")
    assert not list(project.home.glob("**/*.so"))


def test_another_backend_is_asked_for_a_wheel(project):
    extension(project)
    project.write("pyproject.toml", '[build-system]\nrequires = []\nbuild-backend = "own"\nbackend-path = ["tools"]\n')
    backend = """
        import subprocess, sysconfig, zipfile

        def build_wheel(folder):
            include = sysconfig.get_path("include")
            subprocess.run(["cc", "-shared", "-fPIC", f"-I{include}", "csrc/fast.c", f"-o{folder}/o"], check=True)
            with zipfile.ZipFile(f"{folder}/shop.whl", "w") as wheel:
                wheel.write(f"{folder}/o", "shop/_fast.so")
                wheel.writestr("shop/__init__.py", "raise SystemExit('the source comes from the checkout')")
            return "shop.whl"
    """
    project.write("tools/own.py", backend)
    project.commit()
    assert "auto, which compiles shop._fast" in project.run("init", as_json=False).ok().stdout
