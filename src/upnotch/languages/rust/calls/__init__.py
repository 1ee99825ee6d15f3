"""The oracle's work for Rust, on the layer in `oracle/compiled/`.

- `libraries` finds the crates in the scope. `api` lists their public functions, with `modules`, `signatures`, `types`
  and `generics`. `effects` rules out those that reach outside the process.
- `values` says which types can be made and how they are viewed, and `plan` how each function is called.
- `capture` runs the benchmarks and tests in a copy of the checkout that `instrument` has edited, and `cases` turns the
  calls that they make into the oracle's cases.
- `harness` generates and builds the program that plays them, and `notation` writes them as Rust for a message.
"""
