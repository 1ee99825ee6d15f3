"""The libraries that compile a function when it is first called. That makes the first call slow, and is no fault."""

COMPILERS = ("numba", "jax", "torch._dynamo", "triton", "taichi", "pyximport", "Cython", "transonic", "pytensor")
