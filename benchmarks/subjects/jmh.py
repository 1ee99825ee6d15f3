"""One Java loop, whose length sets the true gain. JMH_CLASSPATH has JMH and its annotation processor."""

import os

import tomlkit

_LIBRARY = """\
package loop;

{comment}public class Loop {{
    public static long state;
{before}
    public static long scramble(long number) {{
        long {name} = number;
        for (int i = 0; i < {rounds}; i++) {name} = {name} * 6364136223846793005L + ({name} >>> 17);
        state = {name};
        return number * 2 + 1;
    }}
{after}}}
"""
_FILES = {
    "src/test/java/loop/LoopTest.java": """\
package loop;

public class LoopTest {
    public static void main(String[] args) {
        if (Loop.scramble(4) != 9) throw new AssertionError("wrong answer");
    }
}
""",
    "src/jmh/java/loop/LoopBenchmark.java": """\
package loop;

import org.openjdk.jmh.annotations.*;

@State(Scope.Thread)
public class LoopBenchmark {
    long number = 123456;

    @Benchmark
    public long scramble() {
        return Loop.scramble(number);
    }
}
""",
}


def create(root):
    for path, text in (*_FILES.items(), source(2000, 0)):
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        (root / path).write_text(text)
    javac = 'javac -J-XX:TieredStopAtLevel=1 -cp "$JMH_CLASSPATH" -processorpath "$JMH_CLASSPATH"'
    config = {
        "scope": ["src/main/"],
        "gates": {
            "build": f"rm -rf classes && {javac} -d classes src/*/java/loop/*.java",
            "test": "java -cp classes loop.LoopTest",
        },
        "measure": {
            "kind": "jmh",
            "command": 'java -cp "classes:$JMH_CLASSPATH" org.openjdk.jmh.Main',
            "env": {"JMH_CLASSPATH": os.environ["JMH_CLASSPATH"]},
        },
    }
    (root / "upnotch.toml").write_text(tomlkit.dumps(config))


def source(rounds, number):
    steps = "".join(f"        state = state * {step + 3} + {number};\n" for step in range(1 + number % 7))
    unused = f"\n    public static void spare() {{\n{steps}    }}\n"
    edits = ({"comment": f"// {number}\n"}, {"name": f"mixed{number}"}, {"before": unused}, {"after": unused})
    plain = {"comment": "", "name": "mixed", "before": "", "after": ""}
    return "src/main/java/loop/Loop.java", _LIBRARY.format(rounds=rounds, **plain | edits[number % 4])
