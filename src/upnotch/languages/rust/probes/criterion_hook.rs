// Runs where criterion is about to sample a benchmark. No flag of criterion's sets the number of iterations, and a
// group's own `measurement_time` beats the command line, so its sampling would take seconds for each pair.
if let Ok(upnotch) = std::env::var("UPNOTCH_CRITERION") {
    let mut asked = upnotch.splitn(2, ' ');
    let calls: u64 = asked.next().unwrap().parse().unwrap();
    if calls == 0 {
        println!("\nupnotch found {}", id.id());
    } else if asked.next() == Some(id.id()) {
        routine.bench(&criterion.measurement, &[1], parameter);
        let started = std::time::Instant::now();
        let mut total = routine.bench(&criterion.measurement, &[calls], parameter);
        let span = started.elapsed().as_nanos();
        let unit = criterion.measurement.formatter().scale_for_machines(&mut total);
        println!("\nupnotch timed {} calls in {} ns: {} {}.", calls, span, total[0], unit);
        std::process::exit(0);
    }
    return;
}
