def test_a_far_faster_command_is_kept_and_a_far_slower_one_trips_the_guard(project):
    project.write("src/main.sh", "sleep 0.25\n")
    project.configure(measure={"kind": "time", "command": "sh src/main.sh"}, decide={"max_pairs": 60})
    assert project.baseline()["metric"] >= 0.25e9
    project.write("src/main.sh", "true\n")
    (benchmark,) = project.run("try", "no wait").kept()["benchmarks"]
    assert benchmark["unit"] == "ns" and benchmark["base"] >= 0.25e9
    project.write("src/main.sh", "sleep 0.25\n")
    project.run("try", "wait").expect("DISCARD", "guard_regression")
    project.write("src/main.sh", "exit 3\n")
    project.run("try", "give up").expect("CRASH", "measurement_failed", "exited with 3")
