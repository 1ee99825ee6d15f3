// This runs where divan is about to sample a benchmark, and lists or times it in the sampling's place. Divan's own
// report is a table of rounded times, and its flags cannot choose one count of threads.
//
// bench_rustc.sh pastes each part into divan's source, and a part uses the variables of its place there.

// In src/divan.rs, before: impl fmt::Debug for Divan {
// These are the names from the root of divan's tree down to the entry that it is at.
static UPNOTCH_PATH: std::sync::Mutex<Vec<String>> = std::sync::Mutex::new(Vec::new());

struct UpnotchStep;

impl Drop for UpnotchStep {
    fn drop(&mut self) {
        UPNOTCH_PATH.lock().unwrap().pop();
    }
}

// In src/divan.rs, before: let child_options = child.bench_options();
UPNOTCH_PATH.lock().unwrap().push(name.to_string());
let _upnotch_step = UpnotchStep;

// In src/divan.rs, before: let mut bench_context = BenchContext::new(shared_context, options, thread_count);
if let Ok(upnotch_request) = std::env::var("UPNOTCH_BENCH") {
    // The request is `0` to list the benchmarks, or `CALLS NAME` to time one.
    let (calls, wanted_name) = upnotch_request.split_once(' ').unwrap_or((&upnotch_request, ""));
    let calls: u32 = calls.parse().unwrap();
    // The root of the tree is the crate, which the benchmark's file names already.
    let mut name = UPNOTCH_PATH.lock().unwrap()[1..].join("::");
    if let BenchEntryRunner::Args(_) = bench_entry.bench_runner() {
        name = format!("{name}/{}", bench_display_name.replace(char::is_control, " "));
    }
    if has_thread_branches {
        name = format!("{name}/t={thread_count}");
    }
    if calls == 0 {
        println!("\nupnotch found {name}");
    } else if name == wanted_name {
        let shared_context = SharedContext { action: Action::Bench, timer: Timer::Os };
        let mean_ns = |calls: u32| {
            // A sample's inputs and outputs all live until its end, so samples are short, as divan's own are. But
            // threads wait for each other between samples, which would then take most of the time.
            let samples = if thread_count.get() == 1 { 256 } else { 2 };
            let sample_size = (calls + samples - 1) / samples;
            let options = BenchOptions {
                sample_size: Some(sample_size),
                sample_count: Some(calls / sample_size * thread_count.get() as u32),
                ..Default::default()
            };
            let mut context = BenchContext::new(&shared_context, &options, thread_count);
            with_bencher(Bencher::new(&mut context));
            context.compute_stats().time.mean.picos as f64 / 1000.0
        };
        // One call warms it up.
        mean_ns(1);
        let started = std::time::Instant::now();
        let total_ns = mean_ns(calls) * calls as f64;
        println!("\nupnotch timed {calls} calls in {} ns: {total_ns} ns.", started.elapsed().as_nanos());
        std::process::exit(0);
    }
    continue;
}

// In src/time/timer.rs, before: static CACHED: [OnceLock<TimedOverhead>; Timer::COUNT]
// Divan would measure its loop's cost in each process and take that off, which adds noise to both sides.
if std::env::var_os("UPNOTCH_BENCH").is_some() {
    return &TimedOverhead::ZERO;
}
