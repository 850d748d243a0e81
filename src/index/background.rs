//! Fixed texts that every index embeds beside its skills.
//!
//! Cosines differ by encoder, and three skills have no useful average. Set against the same generic
//! skills and requests, a score means the same with any encoder and in a library of any size.

use serde::Deserialize;

use super::parts::card_of;

pub(super) const SOURCE: &str = include_str!("../../models/background.json");

#[derive(Default, Deserialize)]
pub(crate) struct Background {
    pub skills: Vec<String>,
    pub requests: Vec<String>,
    pub small_talk: Vec<String>,
}

impl Background {
    pub fn load() -> Self {
        let mut background: Self = serde_json::from_str(SOURCE).unwrap_or_default();
        background.skills.iter_mut().for_each(|text| *text = card_of("", text));
        background
    }
}
