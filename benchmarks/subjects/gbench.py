"""One C++ loop, whose length sets the true gain."""

_LIBRARY = """\
#include "loop.h"

{comment}volatile uint64_t state;
{before}
uint64_t scramble(uint64_t number) {{
  uint64_t {name} = number;
  for (int i = 0; i < {rounds}; i++) {name} = {name} * 6364136223846793005u + ({name} >> 17);
  state = {name};
  return number * 2 + 1;
}}
{after}"""
_FILES = {
    "CMakeLists.txt": """\
cmake_minimum_required(VERSION 3.16)
project(loop CXX)
option(LOOP_BUILD_BENCHMARKS "Build the benchmarks" OFF)
add_library(loop src/loop.cc)
target_include_directories(loop PUBLIC src)
enable_testing()
add_executable(loop_test loop_test.cc)
target_link_libraries(loop_test loop)
add_test(NAME answer COMMAND loop_test)
if(LOOP_BUILD_BENCHMARKS)
  find_package(benchmark REQUIRED)
  add_executable(loop_speed speed.cc)
  target_link_libraries(loop_speed loop benchmark::benchmark_main)
endif()
""",
    "src/loop.h": "#pragma once\n#include <stdint.h>\n\nuint64_t scramble(uint64_t number);\n",
    "loop_test.cc": '#include "loop.h"\n\nint main() { return scramble(4) != 9; }\n',
    "speed.cc": """\
#include <benchmark/benchmark.h>

#include "loop.h"

static void Scramble(benchmark::State& state) {
  for (auto _ : state) benchmark::DoNotOptimize(scramble(123456));
}
BENCHMARK(Scramble);
""",
}


def create(root):
    (root / "src").mkdir()
    for path, text in (*_FILES.items(), source(2000, 0)):
        (root / path).write_text(text)
    return []


def source(rounds, number):
    steps = "".join(f"  state = state * {step + 3} + {number};\n" for step in range(1 + number % 7))
    unused = f"\nvoid spare() {{\n{steps}}}\n"
    edits = ({"comment": f"// {number}\n"}, {"name": f"mixed{number}"}, {"before": unused}, {"after": unused})
    plain = {"comment": "", "name": "mixed", "before": "", "after": ""}
    return "src/loop.cc", _LIBRARY.format(rounds=rounds, **plain | edits[number % 4])
