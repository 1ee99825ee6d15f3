//! Builds arguments from their specs, by the types of the parameters. `oracle/typed.py` describes the specs.

use std::any::{Any, TypeId};
use std::borrow::Cow;
use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet, VecDeque};
use std::hash::Hash;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use upnotch_player::{unbuilt, Arguments, Json, Slot};

use crate::views::Show;

pub type Spec = &'static Json;

pub trait Make: Sized + 'static {
    fn make(spec: Spec) -> Self;

    /// A sequence of bytes has a text for its spec, so `u8` overrides this.
    fn make_many(spec: Spec) -> Vec<Self> {
        parts(spec).iter().map(Self::make).collect()
    }
}

/// Return the next argument.
pub fn next<T: Make>(arguments: &mut Arguments) -> T {
    T::make(arguments.next_spec())
}

/// Return the next argument behind a `&mut`, and have it viewed after the call.
pub fn changeable<T: Make + Show>(arguments: &mut Arguments) -> &'static mut T {
    let value: *mut T = Box::leak(Box::new(next(arguments)));
    arguments.watched.push(Box::new(move || unsafe { &*value }.show()));
    unsafe { &mut *value }
}

/// Return the slot of an object that the call may change, and have it viewed after the call.
pub fn changed_object<T: Show>(arguments: &mut Arguments) -> &'static Slot<T> {
    let slot = arguments.earlier::<T>();
    arguments.watched.push(Box::new(move || slot.show()));
    arguments.changes_object = true;
    slot
}

pub fn taken_object<T>(arguments: &mut Arguments) -> &'static Slot<T> {
    arguments.takes_object = true;
    arguments.earlier()
}

/// Return the children of a compound spec.
pub fn parts(spec: Spec) -> &'static [Json] {
    spec.items().get(1).unwrap_or_else(|| misfit()).items()
}

pub fn part<T: Make>(spec: Spec, place: usize) -> T {
    T::make(parts(spec).get(place).unwrap_or_else(|| misfit()))
}

pub fn misfit() -> ! {
    unbuilt("an argument does not fit its type")
}

/// Return the value that was built from this spec before, if any was. A repeated call then gets the same address, as
/// it does in a benchmark, and a cache that goes by the address shows itself.
fn shared<T: 'static>(spec: Spec, make: fn(Spec) -> T) -> &'static T {
    thread_local!(static BUILT: RefCell<BTreeMap<(*const Json, TypeId), &'static dyn Any>> = RefCell::default());
    let key = (spec as *const Json, TypeId::of::<T>());
    let known = BUILT.with(|built| built.borrow().get(&key).copied());
    let value = known.unwrap_or_else(|| Box::leak(Box::new(make(spec))));
    BUILT.with(|built| built.borrow_mut().insert(key, value));
    value.downcast_ref().unwrap()
}

fn bytes(spec: Spec) -> &'static [u8] {
    match spec {
        Json::Text(bytes) => bytes,
        _ => misfit(),
    }
}

fn integer<T: std::str::FromStr>(spec: Spec) -> T {
    match spec {
        Json::Int(digits) => digits.parse().unwrap_or_else(|_| misfit()),
        _ => misfit(),
    }
}

/// Each line gives the generic parameters, a type, and how a value of it is built.
macro_rules! made {
    ($spec:ident: $([$($generics:tt)*] $type:ty => $value:expr;)*) => {
        $(impl<$($generics)*> Make for $type {
            fn make($spec: Spec) -> Self {
                $value
            }
        })*
    };
}

macro_rules! integers {
    ($($type:ty)*) => { made! { spec: $([] $type => integer(spec);)* } };
}

integers!(i8 i16 i32 i64 i128 isize u16 u32 u64 u128 usize);

impl Make for u8 {
    fn make(spec: Spec) -> u8 {
        integer(spec)
    }

    fn make_many(spec: Spec) -> Vec<u8> {
        bytes(spec).to_vec()
    }
}

made! { spec:
    [] bool => spec.is_true();
    [] f32 => spec.number() as f32;
    [] f64 => spec.number();
    [] char => <&str>::make(spec).chars().next().unwrap_or_else(|| misfit());
    [] &'static str => std::str::from_utf8(bytes(spec)).unwrap_or_else(|_| misfit());
    [] String => <&str>::make(spec).to_string();
    [] Duration => Duration::new(part(spec, 0), part(spec, 1));
    [] SystemTime => UNIX_EPOCH + Duration::make(spec);
    [] Box<str> => <&str>::make(spec).into();
    [] Cow<'static, str> => Cow::Borrowed(Make::make(spec));
    [T: Make + Clone] Cow<'static, [T]> => Cow::Borrowed(Make::make(spec));
    [T: Make] &'static T => shared(spec, T::make);
    [T: Make] &'static [T] => shared::<Vec<T>>(spec, T::make_many);
    [T: Make] Vec<T> => T::make_many(spec);
    [T: Make] Box<T> => Box::new(T::make(spec));
    [T: Make] Box<[T]> => T::make_many(spec).into();
    [T: Make] VecDeque<T> => T::make_many(spec).into();
    [T: Make] std::vec::IntoIter<T> => T::make_many(spec).into_iter();
    [T: Make, const N: usize] [T; N] => T::make_many(spec).try_into().unwrap_or_else(|_| misfit());
    [T: Make] Option<T> => (!matches!(spec, Json::Null)).then(|| T::make(spec));
    [T: Make, E: Make] Result<T, E> => if part(spec, 0) { Ok(part(spec, 1)) } else { Err(part(spec, 2)) };
    [T: Make + Ord] BTreeSet<T> => T::make_many(spec).into_iter().collect();
    [T: Make + Eq + Hash] HashSet<T> => T::make_many(spec).into_iter().collect();
    [K: Make + Ord, V: Make] BTreeMap<K, V> => parts(spec).iter().map(<(K, V)>::make).collect();
    [K: Make + Eq + Hash, V: Make] HashMap<K, V> => parts(spec).iter().map(<(K, V)>::make).collect();
    [A: Make, B: Make] (A, B) => (part(spec, 0), part(spec, 1));
    [A: Make, B: Make, C: Make] (A, B, C) => (part(spec, 0), part(spec, 1), part(spec, 2));
    [A: Make, B: Make, C: Make, D: Make] (A, B, C, D) => (part(spec, 0), part(spec, 1), part(spec, 2), part(spec, 3));
}
