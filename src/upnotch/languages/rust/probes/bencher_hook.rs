// This runs where the crate bencher is about to sample a benchmark, and lists or times it in the sampling's place.
// bench_rustc.sh pastes it into bencher's `run_test`, whose variables `desc` and `benchfn` it uses.

// In lib.rs, before: let bs = ::bench::benchmark(|harness| benchfn(harness));
if let Ok(upnotch_request) = ::std::env::var("UPNOTCH_BENCH") {
    // The request is `0` to list the benchmarks, or `CALLS NAME` to time one.
    let mut words = upnotch_request.splitn(2, ' ');
    let calls: u64 = words.next().unwrap().parse().unwrap();
    if calls == 0 {
        println!("\nupnotch found {}", desc.name);
    } else if words.next() == Some(&desc.name[..]) {
        let mut bencher = Bencher { iterations: 0, dur: Duration::new(0, 0), bytes: 0 };
        // One call warms it up.
        bencher.bench_n(1, benchfn);
        let started = Instant::now();
        bencher.bench_n(calls, benchfn);
        let span_ns = started.elapsed().as_nanos();
        println!("\nupnotch timed {} calls in {} ns: {} ns.", calls, span_ns, bencher.ns_elapsed());
        ::std::process::exit(0);
    }
    return (desc, TrIgnored, Vec::new());
}
