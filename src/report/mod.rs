//! Turns a classified log into decisions about the library.

pub(crate) mod chart;
pub(crate) mod format;
pub(crate) mod page;
pub mod save;
