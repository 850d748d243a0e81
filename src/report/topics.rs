//! Groups unmatched requests into topics, and judges which are worth a skill.

use std::collections::BTreeMap;

use serde::Serialize;

use super::cluster;
use super::sample::Sampled;
use super::space::Space;
use crate::encoder;
use crate::index::background::Background;
use crate::progress::Progress;
use crate::router::Router;

/// How many distinct unmatched requests are clustered.
pub(super) const UNMATCHED_SAMPLE: usize = 4_000;
/// How many distinct matched requests show what the library already covers.
pub(super) const MATCHED_SAMPLE: usize = 2_000;

/// The fewest requests that make a topic.
const LEAST_SIZE: f64 = 3.0;
/// A request belongs to a topic if it is about as close to the members as they are to each other.
const AS_TYPICAL: f32 = 0.85;
pub(super) const LISTED: usize = 100;
const SAMPLES: usize = 10;

/// Unmatched requests on one topic.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Cluster {
    /// How many requests, repeats included.
    pub size: usize,
    /// How many different requests.
    pub distinct: usize,
    /// Whether those two are scaled up from a sample.
    pub estimated: bool,
    /// The mean similarity of two of them, from 0 to 1.
    pub tightness: f32,
    /// The words that set them apart, most telling first.
    pub key_words: Vec<String>,
    /// Some of them, most typical first.
    pub samples: Vec<String>,
    /// The skill that ranked first on most of them, if one did.
    pub nearest_skill: Option<String>,
}

#[derive(Default)]
pub(super) struct Topics {
    pub new: Vec<Cluster>,
    pub near: Vec<Cluster>,
}

pub(super) fn find(
    router: &Router,
    unmatched: &[Sampled],
    matched: &[Sampled],
    progress: &Progress,
) -> Result<Topics, encoder::Error> {
    if unmatched.is_empty() {
        return Ok(Topics::default());
    }
    let background = Background::load();
    let sampled = unmatched.iter().chain(matched).map(|sampled| &sampled.text);
    let texts: Vec<&str> = sampled
        .chain(&background.small_talk)
        .chain(&background.requests)
        .map(String::as_str)
        .collect();
    let space = Space::new(&texts, background.requests.len(), router.encoder(), progress)?;
    let log = Log { space, unmatched, matched, small_talk: background.small_talk.len() };
    let groups = cluster::group(log.space.pairwise(unmatched.len()), log.space.same_topic());
    let mut judged: Vec<Topic> =
        groups.into_iter().filter_map(|members| log.judge(members)).collect();
    judged.sort_by(|a, b| b.worth.total_cmp(&a.worth));
    let list = |covered: bool| {
        let topics = judged.iter().filter(|topic| topic.covered == covered);
        topics.take(LISTED).map(|topic| log.describe(topic)).collect()
    };
    Ok(Topics { new: list(false), near: list(true) })
}

/// The sampled requests. In `space` the unmatched come first, then the matched, then small talk.
struct Log<'a> {
    space: Space<'a>,
    unmatched: &'a [Sampled],
    matched: &'a [Sampled],
    small_talk: usize,
}

struct Topic<'a> {
    /// Most typical first.
    members: Vec<usize>,
    tightness: f32,
    nearest_skill: Option<&'a str>,
    /// Whether the library seems to have a skill for it already.
    covered: bool,
    worth: f64,
}

impl Log<'_> {
    fn sum(&self, members: &[usize], of: fn(&Sampled) -> f64) -> f64 {
        members.iter().map(|&member| of(&self.unmatched[member])).sum()
    }

    /// Weighs a group, unless it is too small or is small talk.
    fn judge(&self, mut members: Vec<usize>) -> Option<Topic<'_>> {
        let (rows, distinct) = (self.sum(&members, |s| s.rows), self.sum(&members, |s| s.distinct));
        // What one sampled request stands for is a guess, so that is no evidence of a topic.
        if rows / distinct * (members.len() as f64) < LEAST_SIZE {
            return None;
        }
        let similarity = self.space.towards(&members);
        let (matched, rest) = similarity[self.unmatched.len()..].split_at(self.matched.len());
        let count = members.len() as f32;
        let with_selves: f32 = members.iter().map(|&member| similarity[member]).sum();
        let tightness =
            if count > 1.0 { ((with_selves - 1.0) / (count - 1.0)).clamp(0.0, 1.0) } else { 1.0 };
        if rest[..self.small_talk].iter().any(|&talk| talk >= self.space.same_topic()) {
            return None;
        }
        members.sort_by(|&a, &b| similarity[b].total_cmp(&similarity[a]));
        let alike =
            self.matched.iter().zip(matched).filter(|&(_, &score)| score >= AS_TYPICAL * tightness);
        let fired: f64 = alike.map(|(sampled, _)| sampled.distinct).sum();
        let mut votes: BTreeMap<&str, usize> = BTreeMap::new();
        for first in members.iter().filter_map(|&member| self.unmatched[member].first.as_ref()) {
            *votes.entry(&first.name).or_default() += 1;
        }
        let nearest_skill =
            votes.into_iter().find(|&(_, votes)| votes * 2 > members.len()).map(|(name, _)| name);
        // Many people asking in their own words count for more than one request sent many times,
        // and a topic counts for less where requests like it mostly find a skill.
        let worth = (rows * distinct).sqrt() * f64::from(tightness) * distinct / (distinct + fired);
        let covered = nearest_skill.is_some() && fired > distinct;
        Some(Topic { members, tightness, nearest_skill, covered, worth })
    }

    fn describe(&self, topic: &Topic) -> Cluster {
        let members = || topic.members.iter().map(|&member| &self.unmatched[member]);
        Cluster {
            size: self.sum(&topic.members, |sampled| sampled.rows).round() as usize,
            distinct: self.sum(&topic.members, |sampled| sampled.distinct).round() as usize,
            estimated: self.unmatched.len() >= UNMATCHED_SAMPLE,
            tightness: (topic.tightness * 100.0).round() / 100.0,
            key_words: self.space.key_words(&topic.members),
            samples: members().take(SAMPLES).map(|sampled| sampled.text.clone()).collect(),
            nearest_skill: topic.nearest_skill.map(str::to_owned),
        }
    }
}
