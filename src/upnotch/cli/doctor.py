from argparse import Namespace

import msgspec

from upnotch.cli.console import Output, progress
from upnotch.core.errors import EXIT_CODE
from upnotch.core.text import count, duration
from upnotch.report.outlook import smallest_gain
from upnotch.runs.doctor import diagnose


def doctor(args: Namespace) -> Output:
    found = diagnose(args.folder, args.target, progress)
    lines = [f"{f.level:<8} {f.check:<10} " + f.message.replace("\n", "\n" + " " * 20) for f in found.findings]
    problems = sum(finding.level == "problem" for finding in found.findings)
    if seen := found.outlook:
        source = f"over {count(seen.pairs, 'pair')}" if seen.pairs else "going by its earlier runs"
        noise = (
            "none, the metric is exact" if seen.exact else f"{seen.noise_pct:.2g}% a pair on unchanged code, {source}"
        )
        keep = "" if seen.smallest_gain_pct is None else f", {duration(seen.keep_seconds)} for a KEEP of that gain"
        lines += [
            "",
            f"Noise:          {noise}",
            f"Smallest gain:  {smallest_gain(seen)}",
            f"A verdict:      about {duration(seen.discard_seconds)} for a DISCARD{keep}",
        ]
    unmeasured = "" if seen else " The noise is measured once the measure can run."
    lines += [
        "",
        f"{count(problems, 'problem')} to mend before a run.{unmeasured}" if problems else "Nothing blocks a run.",
    ]
    data = {"healthy": found.is_healthy} | msgspec.to_builtins(found)
    return Output(data, "\n".join(lines), 0 if found.is_healthy else EXIT_CODE["FAIL"])
