// This runs where criterion is about to sample a benchmark, and lists or times it in the sampling's place. No flag of
// criterion's sets the number of iterations, and a group's own `measurement_time` beats the command line, so its
// sampling would take seconds for each pair.
//
// bench_rustc.sh pastes this into criterion's `analysis::common`, whose variables `id`, `routine`, `criterion` and
// `parameter` it uses.

// In src/analysis/mod.rs, before: criterion.report.benchmark_start(id, report_context);
if let Ok(upnotch_request) = std::env::var("UPNOTCH_BENCH") {
    // The request is `0` to list the benchmarks, or `CALLS NAME` to time one.
    let mut words = upnotch_request.splitn(2, ' ');
    let calls: u64 = words.next().unwrap().parse().unwrap();
    let wanted_name = words.next();
    if calls == 0 {
        println!("\nupnotch found {}", id.id());
    } else if wanted_name == Some(id.id()) {
        // One call warms it up.
        routine.bench(&criterion.measurement, &[1], parameter);
        let started = std::time::Instant::now();
        let mut totals = routine.bench(&criterion.measurement, &[calls], parameter);
        let span_ns = started.elapsed().as_nanos();
        let unit = criterion.measurement.formatter().scale_for_machines(&mut totals);
        println!("\nupnotch timed {} calls in {} ns: {} {}.", calls, span_ns, totals[0], unit);
        std::process::exit(0);
    }
    return;
}
