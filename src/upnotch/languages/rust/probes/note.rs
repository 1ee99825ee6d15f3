// Writes down the outermost calls of a crate's public functions. upnotch adds this module to a scratch copy of the
// baseline commit, with the list `FEATURES`, and starts each such function with a call of `enter`.
//
// It has to compile in every edition, and in a `no_std` crate. Each thread has a file in the folder UPNOTCH_CALLS.
// The first line names the crate's package and its features, and each further one is `[site, [spec, ...]]`, with the
// specs of `oracle/typed.py`.
#![allow(warnings, unsafe_code, missing_docs, missing_debug_implementations, unreachable_pub)]

extern crate std;

use self::std::any::type_name;
use self::std::borrow::Cow;
use self::std::cell::{Cell, RefCell};
use self::std::collections::{BTreeMap, BTreeSet, HashMap, HashSet, VecDeque};
use self::std::fs::File;
use self::std::io::Write;
use self::std::prelude::v1::*;
use self::std::time::{Duration, SystemTime, UNIX_EPOCH};

const MOST_BYTES: usize = 24 << 20;
const MOST_CALLS: usize = 300_000;
// A test's calls are only seeds, and a few will do.
const MOST_BYTES_IN_TESTS: usize = 1 << 20;
const MOST_CALLS_IN_TESTS: usize = 400;

pub type Spec = String;

struct Log {
    file: Option<File>,
    calls_left: usize,
    bytes_left: usize,
}

self::std::thread_local! {
    static DEPTH: Cell<usize> = Cell::new(0);
    static LOG: RefCell<Log> = RefCell::new(open_log());
}

fn open_log() -> Log {
    let thread = self::std::thread::current().id();
    let name = self::std::format!("{}-{:?}-{}", self::std::process::id(), thread, module_path!());
    let folder = self::std::env::var_os("UPNOTCH_CALLS").map(self::std::path::PathBuf::from);
    let mut file = folder.and_then(|folder| File::create(folder.join(name)).ok());
    if let Some(ref mut file) = file {
        let active: Vec<&str> = FEATURES.iter().filter(|feature| feature.1).map(|feature| feature.0).collect();
        let _ = file.write_all(self::std::format!("[{:?},{:?}]\n", env!("CARGO_PKG_NAME"), active).as_bytes());
    }
    match self::std::env::var_os("UPNOTCH_IN_TESTS") {
        Some(_) => Log { file: file, calls_left: MOST_CALLS_IN_TESTS, bytes_left: MOST_BYTES_IN_TESTS },
        None => Log { file: file, calls_left: MOST_CALLS, bytes_left: MOST_BYTES },
    }
}

pub struct Entered {
    pub is_noted: bool,
}

pub fn enter() -> Entered {
    let is_outermost = DEPTH.with(|depth| depth.replace(depth.get() + 1)) == 0;
    Entered { is_noted: is_outermost && LOG.try_with(|log| log.borrow().file.is_some()).unwrap_or(false) }
}

impl Drop for Entered {
    fn drop(&mut self) {
        DEPTH.with(|depth| depth.set(depth.get() - 1));
    }
}

pub fn write(site: usize, specs: &[String]) {
    let mut line = self::std::format!("[{},[{}]]\n", site, specs.join(","));
    LOG.with(|log| {
        let log = &mut *log.borrow_mut();
        let is_full = log.calls_left == 0 || line.len() > log.bytes_left;
        if is_full {
            line = "\"full\"\n".to_string();
        }
        let _ = log.file.as_mut().map(|file| file.write_all(line.as_bytes()));
        if is_full {
            log.file = None;
        } else {
            log.calls_left -= 1;
            log.bytes_left -= line.len();
        }
    });
}

pub trait Note {
    fn note(&self) -> String;

    fn note_many(items: &[Self]) -> String
    where
        Self: Sized,
    {
        compound("list", items.iter().map(Note::note))
    }
}

pub fn compound<I: Iterator<Item = String>>(tag: &str, parts: I) -> String {
    self::std::format!("[{:?},[{}],null]", tag, parts.collect::<Vec<_>>().join(","))
}

pub fn record(fields: &[String]) -> String {
    compound("record", fields.iter().cloned())
}

pub fn constant(expression: &str) -> String {
    self::std::format!("[\"constant\",[],{:?}]", expression)
}

pub fn unknown_value<T>() -> String {
    unknown(type_name::<T>())
}

fn unknown(name_of_type: &str) -> String {
    self::std::format!("[\"unknown\",[],{:?}]", name_of_type)
}

// Padding may make two equal values differ. The object is then only not known for the constant that it is.
pub fn has_same_bytes<T>(one: &T, other: &T) -> bool {
    let byte = |value: &T, place: usize| unsafe { (value as *const T as *const u8).add(place).read_volatile() };
    (0..self::std::mem::size_of::<T>()).all(|place| byte(one, place) == byte(other, place))
}

fn pairs<'a, K: Note + 'a, V: Note + 'a, I: Iterator<Item = (&'a K, &'a V)>>(entries: I) -> String {
    compound("dict", entries.map(|(key, value)| compound("pair", [key.note(), value.note()].iter().cloned())))
}

// A byte outside ASCII goes as a lone surrogate, and upnotch puts the characters together again.
fn text(bytes: &[u8]) -> String {
    let mut out = String::from("\"");
    for &byte in bytes {
        match byte {
            b'"' | b'\\' | 0..=31 => out += &self::std::format!("\\u{:04x}", byte),
            128..=255 => out += &self::std::format!("\\udc{:02x}", byte),
            _ => out.push(byte as char),
        }
    }
    out + "\""
}

macro_rules! noted {
    ($value:ident: $([$($generics:tt)*] $type:ty => $spec:expr;)*) => {
        $(impl<$($generics)*> Note for $type {
            fn note(&self) -> String {
                let $value = self;
                $spec
            }
        })*
    };
}

macro_rules! as_printed {
    ($($type:ty),*) => { noted! { value: $([] $type => self::std::format!("{:?}", value).replace("inf", "Infinity");)* } };
}

as_printed!(bool, i8, i16, i32, i64, i128, isize, u16, u32, u64, u128, usize, f32, f64);

impl Note for u8 {
    fn note(&self) -> String {
        self.to_string()
    }

    fn note_many(bytes: &[u8]) -> String {
        text(bytes)
    }
}

noted! { value:
    [] char => value.to_string().note();
    [] str => text(value.as_bytes());
    [] String => text(value.as_bytes());
    [] Duration => record(&[value.as_secs().note(), value.subsec_nanos().note()]);
    [] SystemTime => value.duration_since(UNIX_EPOCH).unwrap_or_default().note();
    [T: Note] [T] => T::note_many(value);
    [T: Note] Vec<T> => T::note_many(value);
    [T: Note, const N: usize] [T; N] => T::note_many(value);
    ['a, T: Note + ?Sized] &'a T => T::note(value);
    ['a, T: Note + ?Sized] &'a mut T => T::note(value);
    [T: Note + ?Sized] Box<T> => T::note(value);
    ['a, T: Note + ToOwned + ?Sized] Cow<'a, T> => T::note(value);
    [T: Note] Option<T> => value.as_ref().map_or("null".to_string(), T::note);
    [T: Note] VecDeque<T> => compound("list", value.iter().map(T::note));
    [T: Note] BTreeSet<T> => compound("list", value.iter().map(T::note));
    [T: Note] HashSet<T> => compound("list", value.iter().map(T::note));
    [K: Note, V: Note] BTreeMap<K, V> => pairs(value.iter());
    [K: Note, V: Note] HashMap<K, V> => pairs(value.iter());
    [A: Note, B: Note] (A, B) => record(&[value.0.note(), value.1.note()]);
    [A: Note, B: Note, C: Note] (A, B, C) => record(&[value.0.note(), value.1.note(), value.2.note()]);
    [A: Note, B: Note, C: Note, D: Note] (A, B, C, D) =>
        record(&[value.0.note(), value.1.note(), value.2.note(), value.3.note()]);
}

// Inside a generic function, the traits say too little of an argument. Its type's name still tells the common cases.
unsafe fn by_name(mut address: *const u8, mut name: &str) -> String {
    let whole_name = name;
    loop {
        let referent = name.trim_start_matches("&mut ");
        let referent = if referent.len() < name.len() { Some(referent) } else { name.strip_prefix("&") };
        macro_rules! try_each {
            ($($type:ty),*) => {$(
                if name == type_name::<$type>() {
                    return self::std::format!("[\"typed\",[{}],{:?}]", (*(address as *const $type)).note(), name);
                } else if name == type_name::<Vec<$type>>() {
                    return (*(address as *const Vec<$type>)).note();
                } else if referent == Some(type_name::<[$type]>()) {
                    return (*(address as *const &[$type])).note();
                }
            )*};
        }
        try_each!(u8, u16, u32, u64, u128, usize, i8, i16, i32, i64, i128, isize, f32, f64, char, String, &str);
        if let Some(Ok(length)) = name.strip_prefix("[u8; ").map(|rest| rest.trim_end_matches(']').parse()) {
            return text(self::std::slice::from_raw_parts(address, length));
        }
        match referent {
            Some(inner) => name = inner,
            None => return unknown(whole_name),
        }
        address = *(address as *const *const u8);
    }
}

// Of several methods with one name, Rust takes the one that needs the fewest references taken off.
pub mod probes {
    use super::*;

    pub struct UpnotchProbe<'a, T: 'a>(pub &'a T);

    macro_rules! probes {
        ($value:ident: $($name:ident [$($bounds:tt)*] $probe:ty => $spec:expr;)*) => {
            $(pub trait $name {
                fn upnotch_spec(&self) -> self::std::string::String;
            }
            impl<'a, 'b, T: $($bounds)*> $name for $probe {
                fn upnotch_spec(&self) -> self::std::string::String {
                    let $value = self.0;
                    $spec
                }
            })*
        };
    }

    probes! { value:
        UpnotchByNote [Note] &'b &'b &'b UpnotchProbe<'a, T> => value.note();
        UpnotchAsText [AsRef<str>] &'b &'b UpnotchProbe<'a, T> => value.as_ref().note();
        UpnotchAsBytes [AsRef<[u8]>] &'b UpnotchProbe<'a, T> => value.as_ref().note();
        UpnotchByName [Sized] UpnotchProbe<'a, T> => unsafe { by_name(value as *const T as *const u8, type_name::<T>()) };
    }
}
