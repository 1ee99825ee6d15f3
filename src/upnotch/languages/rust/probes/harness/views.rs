//! Turns a result into a *view*: what a caller can see of it, as `oracle/portable/outcomes.py` describes.
//!
//! `Debug` is never used for the project's types, since it shows private fields that a change is free to rearrange.
//! The macros choose by a value's traits: of several methods with one name, Rust takes the one that needs the fewest
//! references taken off.

use std::borrow::Cow;
use std::cell::Cell;
use std::collections::{hash_map::DefaultHasher, BTreeMap, BTreeSet, HashMap, HashSet, VecDeque};
use std::fmt::Display;
use std::hash::Hasher;

use upnotch_player::{caught, Json, Kept, Slot};

/// upnotch compares this many items of one list.
const MOST_ITEMS: usize = 300;
const MOST_BYTES: usize = 4000;
/// Of more floats than this, an even sample is shown.
const MOST_FLOATS: usize = 30_000;
/// An iterator may have no end.
const MOST_DRAINED: usize = 1 << 20;
const DEEPEST: usize = 30;

pub trait Show {
    fn show(&self) -> Json;

    /// Bytes are shown as a text, so `u8` overrides this.
    fn show_many(items: &[Self]) -> Json
    where
        Self: Sized,
    {
        collection("list", items.iter().map(Show::show).collect())
    }
}

pub fn tagged(tag: &str, mut parts: Vec<Json>) -> Json {
    parts.insert(0, Json::text(tag));
    Json::List(parts)
}

pub fn opaque() -> Json {
    tagged("opaque", vec![Json::text("it shows nothing in public")])
}

/// View one of the project's types by its public fields and by the methods that only read it.
pub fn object(name: &str, parts: &[(&str, &dyn Fn() -> Json)]) -> Json {
    thread_local!(static DEPTH: Cell<usize> = Cell::new(0));
    let depth = DEPTH.with(|depth| depth.replace(depth.get() + 1));
    let view = |part: &dyn Fn() -> Json| match depth < DEEPEST {
        true => caught(part).unwrap_or_else(|_| tagged("panic", vec![])),
        false => tagged("cut", vec![]),
    };
    let views = Json::map(parts.iter().map(|(label, part)| (*label, view(part))).collect());
    DEPTH.with(|own| own.set(depth));
    if parts.is_empty() {
        return opaque();
    }
    tagged("object", vec![Json::text(name), views])
}

fn text(bytes: &[u8]) -> Json {
    if bytes.len() <= MOST_BYTES {
        return Json::Text(bytes.to_vec());
    }
    tagged("long", vec![Json::Text(bytes[..MOST_ITEMS].to_vec()), Json::int(bytes.len()), checksum(bytes)])
}

fn checksum(bytes: &[u8]) -> Json {
    let mut hasher = DefaultHasher::new();
    hasher.write(bytes);
    // Numbers have a tolerance, also inside a text, so the checksum is spelled in letters.
    Json::Text(hasher.finish().to_string().bytes().map(|digit| digit - b'0' + b'a').collect())
}

/// A long collection is shown by its start and a checksum. Floats have a tolerance, so they go in several lists.
fn collection(tag: &str, items: Vec<Json>) -> Json {
    let list = |items: &[Json]| tagged(tag, vec![Json::List(items.to_vec())]);
    if items.len() <= MOST_ITEMS {
        return tagged(tag, vec![Json::List(items)]);
    }
    let mut parts = vec![list(&items[..MOST_ITEMS]), Json::int(items.len())];
    if items.iter().any(has_float) {
        let sample: Vec<_> = items[MOST_ITEMS..].iter().step_by(1 + items.len() / MOST_FLOATS).cloned().collect();
        parts.extend(sample.chunks(MOST_ITEMS).map(list));
    } else {
        parts.push(checksum(Json::List(items).to_string().as_bytes()));
    }
    tagged("long", parts)
}

fn has_float(view: &Json) -> bool {
    match view {
        Json::Map(fields) => fields.iter().any(|(_, part)| has_float(part)),
        _ => matches!(view, Json::Float(_)) || view.items().iter().any(has_float),
    }
}

/// The order of a hash table is left to chance, so it does not count.
fn unordered<T: Show>(items: impl Iterator<Item = T>) -> Json {
    let mut views: Vec<_> = items.map(|item| item.show()).collect();
    views.sort_by_cached_key(Json::to_string);
    collection("set", views)
}

/// Each line gives the generic parameters, a type, and how a value of it is viewed.
macro_rules! shown {
    ($value:ident: $([$($generics:tt)*] $type:ty => $view:expr;)*) => {
        $(impl<$($generics)*> Show for $type {
            fn show(&self) -> Json {
                let $value = self;
                $view
            }
        })*
    };
}

macro_rules! alike {
    ($value:ident => $view:expr; $($type:ty),*) => { shown! { $value: $([] $type => $view;)* } };
}

alike!(number => Json::int(number); i8, i16, i32, i64, i128, isize, u16, u32, u64, u128, usize);
alike!(value => tagged("value", vec![Json::text(&format!("{value:?}"))]);
    char, std::cmp::Ordering, std::time::Duration, std::time::SystemTime, std::net::IpAddr, std::net::Ipv4Addr,
    std::net::Ipv6Addr, std::net::SocketAddr, std::path::Path, std::path::PathBuf, std::convert::Infallible);
alike!(error => tagged("error", vec![Json::text(&error.to_string())]);
    std::num::ParseIntError, std::num::ParseFloatError, std::num::TryFromIntError, std::str::Utf8Error,
    std::string::FromUtf8Error, std::fmt::Error, std::io::Error,
    dyn std::error::Error, dyn std::error::Error + Send + Sync);

impl Show for u8 {
    fn show(&self) -> Json {
        Json::int(self)
    }

    fn show_many(bytes: &[u8]) -> Json {
        tagged("bytes", vec![text(bytes)])
    }
}

shown! { value:
    [] () => Json::Null;
    [] bool => Json::Bool(*value);
    [] f64 => Json::Float(*value);
    [] f32 => tagged("narrow", vec![Json::text("float32"), Json::Float(*value as f64)]);
    [] str => text(value.as_bytes());
    [] String => value.as_str().show();
    [T: Show] [T] => T::show_many(value);
    [T: Show] Vec<T> => T::show_many(value);
    [T: Show, const N: usize] [T; N] => T::show_many(value);
    [T: Show + ?Sized] &T => T::show(value);
    [T: Show + ?Sized] &mut T => T::show(value);
    [T: Show + ?Sized] Box<T> => T::show(value);
    [T: Show + ?Sized] std::rc::Rc<T> => T::show(value);
    [T: Show + ?Sized] std::sync::Arc<T> => T::show(value);
    [T: Show + ToOwned + ?Sized] Cow<'_, T> => T::show(value);
    [T: Show] Slot<T> => value.peek().map_or_else(opaque, T::show);
    [T: Show] Kept<T> => value.0.show();
    [T: Show] Option<T> => value.as_ref().map_or_else(|| tagged("None", vec![]), |some| tagged("Some", vec![some.show()]));
    [T: Show, E: Show] Result<T, E> => result(value, T::show, E::show);
    [T: Show] std::ops::Range<T> => tagged("Range", vec![value.start.show(), value.end.show()]);
    [T: Show] VecDeque<T> => collection("list", value.iter().map(T::show).collect());
    [T: Show] BTreeSet<T> => collection("list", value.iter().map(T::show).collect());
    [K: Show, V: Show] BTreeMap<K, V> => collection("list", value.iter().map(|pair| pair.show()).collect());
    [T: Show, S] HashSet<T, S> => unordered(value.iter());
    [K: Show, V: Show, S] HashMap<K, V, S> => unordered(value.iter());
    [A: Show, B: Show] (A, B) => collection("tuple", vec![value.0.show(), value.1.show()]);
    [A: Show, B: Show, C: Show] (A, B, C) => collection("tuple", vec![value.0.show(), value.1.show(), value.2.show()]);
    [A: Show, B: Show, C: Show, D: Show] (A, B, C, D) =>
        collection("tuple", vec![value.0.show(), value.1.show(), value.2.show(), value.3.show()]);
}

fn result<T, E>(value: &Result<T, E>, ok: fn(&T) -> Json, error: fn(&E) -> Json) -> Json {
    match value {
        Ok(value) => tagged("Ok", vec![ok(value)]),
        Err(value) => tagged("Err", vec![error(value)]),
    }
}

fn displayed<T: Display + ?Sized>(value: &T) -> Json {
    value.to_string().show()
}

pub struct Probe<'a, T: ?Sized>(pub &'a T);

/// Each line gives a trait's name, its generic parameters, the probes that it is for, and their view.
macro_rules! viewers {
    ($value:ident: $($name:ident [$($generics:tt)*] $probe:ty => $view:expr;)*) => {
        $(pub trait $name {
            fn view(&self) -> Json;
        }
        impl<$($generics)*> $name for $probe {
            fn view(&self) -> Json {
                let $value = self.0;
                $view
            }
        })*
    };
}

viewers! { value:
    ByShow [T: Show + ?Sized] &&&&Probe<'_, T> => value.show();
    ByShownOk [T: Show, E: Display] &&&Probe<'_, Result<T, E>> => result(value, T::show, displayed);
    ByDisplayedOk [T: Display, E: Display] &&Probe<'_, Result<T, E>> => result(value, displayed, displayed);
    ByDisplay [T: Display + ?Sized] &Probe<'_, T> => displayed(value);
    ByNothing [T: ?Sized] Probe<'_, T> => { let _ = value; opaque() };
}

/// View what a reference points to, in the best way that its type allows.
macro_rules! view {
    ($reference:expr) => {
        (&&&&&Probe($reference)).view()
    };
}

/// Each line gives a trait's name, its generic parameters, the probes that it is for, and what it does with a result.
macro_rules! settlers {
    ($($name:ident [$($generics:tt)*] $probe:ty: $from:ty => $to:ty = $settle:expr;)*) => {
        $(pub trait $name<From, To> {
            fn settler(&self) -> fn(From) -> To;
        }
        impl<$($generics)*> $name<$from, $to> for $probe {
            fn settler(&self) -> fn($from) -> $to {
                $settle
            }
        })*
    };
}

settlers! {
    Drains [I: Iterator] &&Probe<'_, I>: I => Vec<I::Item> = drained;
    DrainsOk [I: Iterator, E] &Probe<'_, Result<I, E>>: Result<I, E> => Result<Vec<I::Item>, E> = |ok| ok.map(drained);
    DrainsSome [I: Iterator] &Probe<'_, Option<I>>: Option<I> => Option<Vec<I::Item>> = |some| some.map(drained);
    Leaves [T] Probe<'_, T>: T => T = |result| result;
}

fn drained<I: Iterator>(items: I) -> Vec<I::Item> {
    items.take(MOST_DRAINED).collect()
}

/// Return a call's result. An iterator is drained, since it does its work only then.
macro_rules! settled {
    ($call:expr) => {{
        let result = $call;
        let settle = (&&&Probe(&result)).settler();
        settle(result)
    }};
}
