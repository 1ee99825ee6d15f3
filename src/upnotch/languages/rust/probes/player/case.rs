//! Plays one case: a list of steps, each of which is one call. A step is *prepared* off the clock, and then run.
//!
//! The generated harness decides at run time which call follows which, so the borrow checker cannot follow the values.
//! Arguments are therefore leaked, and an object that later steps use lives in a leaked `Slot`.

use std::any::Any;
use std::cell::UnsafeCell;

use crate::failure::{caught, unbuilt, Failure};
use crate::Json;

/// This builds a function's arguments, and returns its call.
pub type Prepare = fn(&mut Arguments) -> Box<dyn Call>;
/// This finds a function of the harness by its key.
pub type Find = fn(&str) -> Option<Prepare>;

pub trait Call {
    fn run(&mut self);
    fn view(&self) -> Json;
    fn drop_result(&mut self);
}

struct PreparedCall<F, R> {
    function: Option<F>,
    result: Option<R>,
    view: fn(&R) -> Json,
}

impl<F: FnOnce() -> R, R> Call for PreparedCall<F, R> {
    fn run(&mut self) {
        self.result = self.function.take().map(|function| function());
    }

    fn view(&self) -> Json {
        self.result.as_ref().map_or(Json::Null, self.view)
    }

    fn drop_result(&mut self) {
        self.result = None;
    }
}

pub fn call<R: 'static>(function: impl FnOnce() -> R + 'static, view: fn(&R) -> Json) -> Box<dyn Call> {
    Box::new(PreparedCall { function: Some(function), result: None, view })
}

/// Holds the object that a step has made, until another step takes it.
pub struct Slot<T>(UnsafeCell<Option<T>>);

impl<T> Slot<T> {
    pub fn keep(&'static self, object: T) -> Kept<T> {
        unsafe { *self.0.get() = Some(object) };
        Kept(self)
    }

    pub fn peek(&self) -> Option<&T> {
        unsafe { (*self.0.get()).as_ref() }
    }

    pub fn borrow(&'static self) -> &'static T {
        self.peek().unwrap_or_else(|| unbuilt("an earlier call has made no value"))
    }

    pub fn borrow_mut(&'static self) -> &'static mut T {
        unsafe { (*self.0.get()).as_mut() }.unwrap_or_else(|| unbuilt("an earlier call has made no value"))
    }

    pub fn take(&self) -> T {
        unsafe { (*self.0.get()).take() }.unwrap_or_else(|| unbuilt("an earlier call has made no value"))
    }
}

/// Stands for an object in the result of the step that has made it. The object is dropped with that result.
pub struct Kept<T: 'static>(pub &'static Slot<T>);

impl<T> Drop for Kept<T> {
    fn drop(&mut self) {
        unsafe { *self.0 .0.get() = None };
    }
}

/// What a `Prepare` draws its arguments from.
pub struct Arguments<'a> {
    specs: std::slice::Iter<'static, Json>,
    index: usize,
    slots: &'a mut Vec<Option<&'static dyn Any>>,
    /// These view the arguments that the call may change.
    pub watched: Vec<Box<dyn Fn() -> Json>>,
    /// Whether the call may change an earlier step's object, or takes one.
    pub changes_object: bool,
    pub takes_object: bool,
}

impl Arguments<'_> {
    pub fn next_spec(&mut self) -> &'static Json {
        self.specs.next().unwrap_or_else(|| unbuilt("an argument is missing"))
    }

    /// Return the slot of the earlier step that the next argument refers to.
    pub fn earlier<T>(&mut self) -> &'static Slot<T> {
        let step = self.next_spec().items().get(2).and_then(|detail| detail.items().first());
        let slot = step.and_then(|step| self.slots.get(step.number() as usize).copied().flatten());
        slot.and_then(|slot| slot.downcast_ref()).unwrap_or_else(|| unbuilt("an argument is no object of its type"))
    }

    /// Return a slot for the object that this step makes.
    pub fn slot<T>(&mut self) -> &'static Slot<T> {
        let slot = Box::leak(Box::new(Slot(UnsafeCell::new(None))));
        self.slots[self.index] = Some(slot);
        slot
    }
}

struct Step {
    index: usize,
    call: Box<dyn Call>,
    watched: Vec<Box<dyn Fn() -> Json>>,
    changes_object: bool,
}

/// One playing of a case.
pub struct Play {
    find: Find,
    specs: &'static [Json],
    slots: Vec<Option<&'static dyn Any>>,
    /// These steps are prepared, and the first `ran` of them have run.
    steps: Vec<Step>,
    ran: usize,
    /// This many of them are set-up.
    set_up: usize,
    takes_object: bool,
    failure: Option<(usize, Failure)>,
}

impl Play {
    fn new(find: Find, specs: &'static [Json]) -> Play {
        let slots = vec![None; specs.len()];
        Play { find, specs, slots, steps: Vec::new(), ran: 0, set_up: 0, takes_object: false, failure: None }
    }

    /// Play the steps one by one, and view each before the next.
    pub fn outcomes_in_turn(find: Find, specs: &'static [Json]) -> Json {
        let mut play = Play::new(find, specs);
        let mut outcomes = Vec::new();
        for index in 0..specs.len() {
            play.prepare(index);
            play.run();
            let step = play.steps[..play.ran].last().filter(|step| step.index == index);
            outcomes.extend(step.map(outcome));
        }
        outcomes.extend(play.outcome_of_failure());
        Json::List(outcomes)
    }

    /// Play the set-up, which is the steps before the first timed one, and prepare the rest.
    pub fn ready(find: Find, specs: &'static [Json]) -> Play {
        let mut play = Play::new(find, specs);
        (0..play.first_timed()).for_each(|index| play.prepare(index));
        play.run();
        play.set_up = play.ran;
        play.takes_object = false;
        play.prepare_timed();
        play
    }

    /// Prepare the timed steps once more. They get the same objects, unless they have used those up.
    pub fn renew(&mut self) {
        if self.takes_object || self.failure.is_some() {
            *self = Play::ready(self.find, self.specs);
        } else {
            self.drop_results();
            self.steps.truncate(self.set_up);
            self.ran = self.set_up;
            self.prepare_timed();
        }
    }

    /// Run the steps that are prepared and have not run.
    pub fn run(&mut self) {
        let (steps, ran) = (&mut self.steps, &mut self.ran);
        let ended = caught(|| {
            while let Some(step) = steps.get_mut(*ran) {
                step.call.run();
                *ran += 1;
            }
        });
        if let Err(failure) = ended {
            self.failure = Some((self.steps[self.ran].index, failure));
            self.steps.truncate(self.ran);
        }
    }

    /// Drop the timed steps' results. A later one may borrow from an earlier one, so it goes first.
    pub fn drop_results(&mut self) {
        self.steps[self.set_up..].iter_mut().rev().for_each(|step| step.call.drop_result());
    }

    /// View the steps after all have run. A result may borrow from an object, so none counts from before a change.
    pub fn outcomes(&self) -> Json {
        let first = self.steps.iter().rposition(|step| step.changes_object).unwrap_or(0);
        Json::List(self.steps[first..].iter().map(outcome).chain(self.outcome_of_failure()).collect())
    }

    fn first_timed(&self) -> usize {
        self.specs.iter().position(|spec| spec.get("timed").is_true()).unwrap_or(self.specs.len())
    }

    fn prepare_timed(&mut self) {
        (self.first_timed()..self.specs.len()).for_each(|index| self.prepare(index));
    }

    fn prepare(&mut self, index: usize) {
        let (find, spec) = (self.find, &self.specs[index]);
        if self.failure.is_some() || spec.get("name").as_str().is_empty() {
            return;
        }
        let mut arguments = Arguments {
            specs: spec.get("args").items().iter(),
            index,
            slots: &mut self.slots,
            watched: Vec::new(),
            changes_object: false,
            takes_object: false,
        };
        let key = spec.get("f").items()[2].items()[1].as_str();
        let missing = || unbuilt("the function is gone, or its signature has changed");
        match caught(|| find(key).unwrap_or_else(missing)(&mut arguments)) {
            Ok(call) => {
                let Arguments { watched, changes_object, takes_object, .. } = arguments;
                self.takes_object |= takes_object;
                self.steps.push(Step { index, call, watched, changes_object: changes_object || takes_object });
            }
            Err(failure) => self.failure = Some((index, failure)),
        }
    }

    fn outcome_of_failure(&self) -> Option<Json> {
        let (index, failure) = self.failure.as_ref()?;
        Some(Json::map([vec![("step", Json::int(index))], failure.fields()].concat()))
    }
}

impl Drop for Play {
    fn drop(&mut self) {
        while self.steps.pop().is_some() {}
    }
}

fn outcome(step: &Step) -> Json {
    let viewed = caught(|| {
        let value = step.call.view();
        let is_error = value.items().first().map_or(false, |tag| tag.as_str() == "Err");
        let mut fields = vec![("value", value)];
        if is_error {
            // What a failed call has left in a buffer is no part of its answer.
            fields.push(("deliberate", Json::Bool(true)));
        } else if !step.watched.is_empty() {
            let views = Json::List(step.watched.iter().map(|view| view()).collect());
            fields.push(("arguments", Json::List(vec![Json::text("tuple"), views])));
        }
        fields
    });
    Json::map([vec![("step", Json::int(step.index))], viewed.unwrap_or_else(|failure| failure.fields())].concat())
}
