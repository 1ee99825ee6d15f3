"""A project and an agent for several lanes."""

import shlex


def parts(project, **config):
    """Its cost is the sum of src/a to src/d, 100 each. src/hook.sh runs in every measurement."""
    project.metric(**config)
    project.write("src/main.sh", '. src/hook.sh\necho "METRIC cost=$(($(cat src/[abcd] | paste -sd+ -)))"\n')
    project.write("src/hook.sh", "true\n")
    for name in "abcd":
        project.write(f"src/{name}", "100\n")
    project.commit()
    return project


def agents(project, *lanes):
    """A command that plays, for each lane, one shell line per turn. It saves each brief as brief-LANE.TURN.

    `put FILE TEXT` edits, `after TEXT` waits until the results file has that, and `seen FILE` until that is there.
    """
    cases = "\n".join(
        f"{lane}.{turn}) {line} ;;" for lane, turns in enumerate(lanes, 1) for turn, line in enumerate(turns, 1)
    )
    script = project.folder / "agent.sh"
    script.write_text(f"""
        here={shlex.quote(str(project.folder))}
        put() {{ echo "$2" > "src/$1"; echo "$1 $2"; }}
        after() {{ until grep -q "$1" "$here/repo/results.tsv"; do sleep 0.2; done; }}
        seen() {{ until [ -e "$here/$1" ]; do sleep 0.2; done; }}
        echo >> "$here/turns-$UPNOTCH_LANE"; turn=$UPNOTCH_LANE.$(($(wc -l < "$here/turns-$UPNOTCH_LANE")))
        cat > "$here/brief-$turn"
        case $turn in\n{cases}\n*) echo '401 Unauthorized: invalid API key' >&2; exit 1 ;;\nesac
    """)
    return "run", "--tag", "t", "--lanes", len(lanes), "--agent-command", f"sh {shlex.quote(str(script))}"


def outcomes(night):
    return [(row["description"], row["reason"]) for row in night["experiments"]]


def saved(project):
    """Every line that some ref of the run adds."""
    return set(project.git("log", "--glob=refs/upnotch", "--patch", "--format=").splitlines())
