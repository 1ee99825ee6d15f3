//! Catches the panic of a step, and says whether the project meant it.

use std::panic::{self, AssertUnwindSafe};
use std::sync::Mutex;

use crate::Json;

/// A line of source with one of these in it panics on purpose.
const ON_PURPOSE: [&str; 6] = ["panic!", "assert", ".expect(", "unreachable!", "unimplemented!", "todo!"];
/// The compiler's own checks have these messages, on whatever line they fail.
const BY_THE_COMPILER: [&str; 2] = ["index out of bounds", "attempt to "];

/// This is the line of source at which the latest panic began.
static PANICKING_LINE: Mutex<String> = Mutex::new(String::new());

pub enum Failure {
    /// The call could not be made, or the input is one on which the code has no defined answer.
    Unbuilt(String),
    Deliberate,
    Accident(String),
}

impl Failure {
    pub fn fields(&self) -> Vec<(&'static str, Json)> {
        let raises = |name: &str, is_deliberate| {
            let names = Json::List(vec![Json::text(name), Json::text("panic")]);
            vec![("raises", names), ("deliberate", Json::Bool(is_deliberate))]
        };
        match self {
            Failure::Unbuilt(why) => vec![("unbuilt", Json::text(why))],
            Failure::Deliberate => raises("panic", true),
            Failure::Accident(message) => raises(&format!("panic ({message})"), false),
        }
    }
}

/// End the step, since its function or an argument cannot be had.
pub fn unbuilt(why: &str) -> ! {
    panic::resume_unwind(Box::new(Failure::Unbuilt(why.to_string())))
}

/// `on_undefined` gets the message of a check that has found undefined behaviour. The process aborts after that.
pub fn watch_panics(on_undefined: impl Fn(&str) + Send + Sync + 'static) {
    panic::set_hook(Box::new(move |info| {
        if let Some((_, broken_rule)) = info.to_string().split_once("unsafe precondition(s) violated: ") {
            on_undefined(broken_rule.lines().next().unwrap_or(""));
        }
        let line = info.location().and_then(|at| {
            let source = std::fs::read_to_string(at.file()).ok()?;
            source.lines().nth(at.line() as usize - 1).map(str::to_string)
        });
        *PANICKING_LINE.lock().unwrap() = line.unwrap_or_default();
    }));
}

pub fn caught<T>(work: impl FnOnce() -> T) -> Result<T, Failure> {
    panic::catch_unwind(AssertUnwindSafe(work)).map_err(|payload| match payload.downcast::<Failure>() {
        Ok(failure) => *failure,
        Err(other) => {
            let formatted = other.downcast_ref::<String>().map(String::as_str);
            of_panic(formatted.or(other.downcast_ref::<&str>().copied()).unwrap_or(""))
        }
    })
}

fn of_panic(message: &str) -> Failure {
    let line = PANICKING_LINE.lock().unwrap();
    // A release build would go on here, and two right programs may then give different nonsense.
    if message.ends_with("with overflow") || line.contains("debug_assert") {
        return Failure::Unbuilt(format!("panics in a debug build ({message})"));
    }
    let is_compilers = BY_THE_COMPILER.iter().any(|start| message.starts_with(start));
    if !is_compilers && ON_PURPOSE.iter().any(|word| line.contains(word)) {
        return Failure::Deliberate;
    }
    Failure::Accident(message.chars().take(80).collect())
}
