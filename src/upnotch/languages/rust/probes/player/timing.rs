//! Times slices of cases, whenever upnotch asks for one over the socket that is standard input.

use std::io::{BufRead, BufReader, Write};
use std::os::unix::io::FromRawFd;
use std::os::unix::net::UnixStream;
use std::time::{Duration, Instant};

use crate::case::{Find, Play};
use crate::Json;

const WARM_UP: Duration = Duration::from_micros(50);
/// A slice whose inputs may repeat is played again until it has run this long, or this often.
const SHORTEST_SLICE: Duration = Duration::from_micros(200);
const MOST_ROUNDS: u32 = 40;

pub fn serve(find: Find, jobs: &'static [Json]) {
    let socket = unsafe { UnixStream::from_raw_fd(0) };
    let send = |fields| (&socket).write_all(format!("{}\n", Json::map(fields)).as_bytes()).unwrap();
    let mut commands = BufReader::new(&socket).lines().map(|line| Json::parse(line.unwrap().as_bytes()));
    let started = Instant::now();
    for job in jobs {
        Play::ready(find, job.get("steps").items()).run();
    }
    send(vec![("event", Json::text("loaded")), ("whole_ns", Json::int(started.elapsed().as_nanos()))]);
    for job in jobs {
        send(vec![("event", Json::text("at")), ("id", job.get("name").clone())]);
        let recorded = job.get("steps");
        let mut cases = job.get("cases").items().iter();
        for command in commands.by_ref().take_while(|command| command.get("do").as_str() == "time") {
            let slice: Vec<_> = match command.get("calls").number() as usize {
                0 => vec![recorded],
                // A copy of the recorded case gets that one's arguments, at one address, as in the benchmark's loop.
                calls => cases.by_ref().take(calls).map(|case| if case == recorded { recorded } else { case }).collect(),
            };
            send(time_slice(find, job, &slice));
        }
    }
    send(vec![("event", Json::text("exit"))]);
}

fn time_slice(find: Find, job: &'static Json, slice: &[&'static Json]) -> Vec<(&'static str, Json)> {
    let started = Instant::now();
    while job.get("warm_ups").number() > 0.0 && started.elapsed() < WARM_UP {
        Play::ready(find, job.get("steps").items()).run();
    }
    let mut plays: Vec<_> = slice.iter().map(|case| Play::ready(find, case.items())).collect();
    let repeats = job.get("repeats").number() as usize;
    for _ in 0..repeats {
        plays.iter_mut().for_each(Play::run);
        plays.iter_mut().for_each(Play::renew);
    }
    let mut spent = timed(&mut plays, Play::run);
    let stride = job.get("stride").number() as usize;
    let view = |(place, play): (usize, &Play)| if place % stride == 0 { play.outcomes() } else { Json::List(vec![]) };
    let outcomes = Json::List(plays.iter().enumerate().map(view).collect());
    // A benchmark also pays for dropping its results.
    spent += timed(&mut plays, Play::drop_results);
    let mut rounds = 1;
    while repeats > 0 && spent < SHORTEST_SLICE && rounds < MOST_ROUNDS {
        plays.iter_mut().for_each(Play::renew);
        spent += timed(&mut plays, |play| {
            play.run();
            play.drop_results();
        });
        rounds += 1;
    }
    let ns = Json::Float(spent.as_nanos() as f64 / rounds as f64);
    let mut fields = vec![("event", Json::text("timed")), ("ns", ns.clone()), ("own_ns", ns)];
    fields.push(("text", Json::text(&outcomes.to_string())));
    fields.push(("whole_ns", Json::int(started.elapsed().as_nanos())));
    fields
}

fn timed(plays: &mut [Play], work: impl Fn(&mut Play)) -> Duration {
    let started = Instant::now();
    plays.iter_mut().for_each(work);
    started.elapsed()
}
