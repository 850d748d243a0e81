//! Picks the right Agent Skill for a request, or says that none fits.
//!
//! ```
//! use skillroute::{Options, Router};
//!
//! let router = Router::open(&Options::with_skills("skills"))?;
//! let decision = router.route("draft the release notes")?;
//! assert_eq!(decision.skill.as_deref(), Some("release-note"));
//! # Ok::<(), skillroute::Error>(())
//! ```

#![warn(missing_docs)]

pub mod agent;
pub mod batch;
pub mod cases;
pub mod dirs;
pub mod encoder;
pub mod eval;
pub mod index;
pub mod library;
pub mod llm;
mod net;
pub mod progress;
pub mod report;
pub mod router;
pub mod serve;
pub mod skill;
pub mod table;
pub mod terminal;
pub mod words;

pub use router::{Candidate, Decision, Error, Options, Reason, Router, Strategy};
pub use skill::Skill;
