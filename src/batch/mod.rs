//! Routes request logs in bulk, and reads the result back.
//!
//! Every input format is turned into one JSON object a row, whose values stay as they were spelled.
//! A [`Job`] adds the [`Decision`](crate::Decision) to each and appends it to a journal of JSON
//! Lines. The journal is the output itself, or is converted at the end, so one way of resuming
//! serves every format. [`read_classified`] streams any of those outputs.

mod cache;
mod classified;
mod error;
mod input;
mod job;
mod journal;
mod json;
mod output;
mod request;
mod row;
mod time;

pub use classified::{Classified, ClassifiedRow, read_classified};
pub use error::Error;
pub use input::{InputFormat, ReadOptions};
pub use job::{Job, Summary};
pub use output::OutputFormat;
