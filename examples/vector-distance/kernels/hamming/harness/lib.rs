//! The root of the kernel's crate. It is frozen, so the kernel cannot set attributes for the crate.

#[path = "../kernel.rs"]
pub mod kernel;
