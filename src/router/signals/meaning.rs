//! Turns cosines into numbers that mean the same with any encoder and any library.

use super::{Row, Sheet};
use crate::index::learned::Example;
use crate::index::meaning::Spread;
use crate::index::vectors::{Probe, best, dot};
use crate::index::{Index, Search};

/// How many numbers describe a skill's meaning for ranking, the same for the gate, and its examples.
pub(crate) const MEANING: usize = 6;
pub(crate) const APTNESS: usize = 6;
pub(crate) const TAUGHT: usize = 10;

/// Skills that the nearest neighbours and the classifier of examples may add to a sheet.
const NEAREST: usize = 40;
const NEAREST_EXAMPLES: usize = 2;
const BY_MEANING: usize = 14;
const BY_EXAMPLES: usize = 8;
/// Below this log probability the classifier has only noise to tell.
const LEAST_LOG_PROBABILITY: f32 = -12.0;

/// A request's vector, and what is usual for it.
pub(super) struct Meaning<'a> {
    index: &'a Index,
    vector: &'a [f32],
    probe: Probe,
    /// The request's cosine to the centre of the skills, and that of a usual request.
    to_centre: [f32; 2],
    /// Of each of the [`readings`](Self::readings), over a sample of skills.
    usual: [Spread; 3],
}

fn most(values: impl IntoIterator<Item = f32>) -> f32 {
    values.into_iter().fold(-1.0, f32::max)
}

fn best_of(values: &[f32], count: usize) -> Vec<f32> {
    best(values.iter().copied().enumerate(), count).into_iter().map(|(_, value)| value).collect()
}

impl<'a> Meaning<'a> {
    pub fn new(index: &'a Index, vector: &'a [f32]) -> Self {
        let (centre, usual_request) = index.centres();
        let to_centre = [dot(vector, centre), dot(usual_request, centre)];
        let mut meaning =
            Self { index, vector, probe: Probe::new(vector), to_centre, usual: Default::default() };
        let sample = index.header().rows.sample();
        let cosines = meaning.cosines(sample.clone());
        let readings: Vec<_> =
            sample.zip(cosines).map(|(row, cosine)| meaning.readings(row, cosine)).collect();
        meaning.usual = [0, 1, 2]
            .map(|at| Spread::of(&readings.iter().map(|reading| reading[at]).collect::<Vec<_>>()));
        meaning
    }

    fn cosines(&self, rows: impl IntoIterator<Item = usize>) -> Vec<f32> {
        self.index.vectors().dots(&self.probe, rows)
    }

    /// The cosine; the same with the skills' centre taken out; and with the requests' too.
    fn readings(&self, row: usize, cosine: f32) -> [f32; 3] {
        let placement = self.index.placement(row);
        let centred = cosine - self.to_centre[0];
        let usual = placement.usual_request - self.to_centre[1];
        let eccentricity = placement.eccentricity.max(1e-3);
        [cosine, centred / eccentricity, (centred - usual) / eccentricity]
    }

    fn z_scores(&self, row: usize, cosine: f32) -> [f32; 3] {
        let readings = self.readings(row, cosine);
        [0, 1, 2].map(|at| self.usual[at].z(readings[at]).clamp(-6.0, 12.0))
    }

    /// A difference of cosines, in the encoder's own unit.
    fn units(&self, difference: f32) -> f32 {
        (difference / (2.0 * self.index.header().unrelated.deviation)).clamp(-5.0, 5.0)
    }

    /// 0 for the same text, and about 1 for an unrelated one.
    fn distance(&self, cosine: f32) -> f32 {
        distance(self.index, cosine)
    }

    /// The skills that are nearest in meaning, and those whose examples are.
    pub fn search(&self, search: Search) -> impl Iterator<Item = usize> + use<> {
        let [nearest, taught] =
            self.index.nearest_skills(&self.probe, [NEAREST, NEAREST_EXAMPLES], search);
        let nearest = nearest.into_iter();
        let overall =
            nearest.map(|(skill, cosine)| (skill, self.z_scores(skill, cosine).iter().sum()));
        best(overall, BY_MEANING).into_iter().chain(taught).map(|(skill, _)| skill)
    }

    pub fn describe(&self, sheet: &mut Sheet) {
        let rows = &self.index.header().rows;
        let generic = self.cosines(rows.background_skills.clone());
        // Whether the request is of the library's trade at all.
        let at_home = 2.0 * self.units(self.usual[0].mean - Spread::of(&generic).mean);
        let (generic, small_talk) = (most(generic), most(self.cosines(rows.small_talk.clone())));
        let cosines = self.cosines(sheet.rows.iter().map(|row| row.skill));
        for (row, cosine) in sheet.rows.iter_mut().zip(cosines) {
            let z = self.z_scores(row.skill, cosine);
            let placement = self.index.placement(row.skill);
            let above_everyday = self.units(cosine - placement.nearest_requests);
            row.cosine = cosine;
            row.meaning = [
                z[0] / 2.0,
                z[1] / 2.0,
                z[2] / 2.0,
                above_everyday,
                4.0 * self.distance(placement.nearest_skills) - 2.0,
                4.0 * self.distance(1.0 - placement.eccentricity.powi(2)) - 2.0,
            ];
            row.aptness = [
                z[1] / 2.0,
                at_home,
                above_everyday,
                self.units(cosine - generic),
                self.units(cosine - small_talk),
                2.0 * self.distance(small_talk) - 1.0,
            ];
        }
        sheet.has_meaning = true;
    }

    /// What the examples say of the request, if the library has any.
    pub fn consult_examples(&self, request: &str) -> Option<Lessons> {
        let head = self.index.head()?;
        let mut classes = head.classify(request, self.vector).into_iter();
        let other = classes.next()?.1;
        let likely =
            classes.map(|(class, log_probability)| (class.skill as usize, log_probability));
        Some(Lessons { other, likely: best(likely, usize::MAX) })
    }

    pub fn describe_examples(&self, lessons: &Lessons, sheet: &mut Sheet) {
        let Some(head) = self.index.head() else { return };
        let first = self.index.header().rows.examples.start;
        let examples = self.index.examples();
        // Examples against a skill, and those for none, are sorted last.
        let against =
            examples.partition_point(|example| example.teaches().is_some())..examples.len();
        let warnings: Vec<_> = examples[against.clone()]
            .iter()
            .zip(self.cosines(against.map(|at| first + at)))
            .collect();
        let taught = head.classes.get(1..).unwrap_or(&[]);
        let nearest = |skill: usize| {
            let class = taught
                .binary_search_by_key(&skill, |class| class.skill as usize)
                .ok()
                .map(|at| taught[at])?;
            let cosines = self.cosines(class.examples().map(|at| first + at));
            let three = best_of(&cosines, 3);
            Some((*three.first()?, Spread::of(&three).mean, cosines.len()))
        };
        let nearest: Vec<_> = sheet.rows.iter().map(|row| nearest(row.skill)).collect();
        let nearest_of_all = most(nearest.iter().flatten().map(|near| near.0));
        for (row, nearest) in sheet.rows.iter_mut().zip(nearest) {
            let applies =
                |example: &Example| [Example::NO_SKILL, row.skill as u32].contains(&example.skill);
            let warning = most(
                warnings.iter().filter(|(example, _)| applies(example)).map(|&(_, cosine)| cosine),
            );
            if warning > nearest.map_or(row.cosine, |near| near.0.max(row.cosine)) {
                row.warning = (2.0 - 4.0 * self.distance(warning)).clamp(0.0, 1.0);
            }
            let listed = lessons.likely.iter().find(|(skill, _)| *skill == row.skill);
            let log_probability =
                listed.map_or(LEAST_LOG_PROBABILITY, |listed| listed.1.max(LEAST_LOG_PROBABILITY));
            row.taught = nearest.map(|(one, three, count)| {
                [
                    log_probability / 3.0,
                    log_probability.exp(),
                    lessons.other.max(LEAST_LOG_PROBABILITY) / 3.0,
                    2.0 * self.distance(one) - 1.0,
                    2.0 * self.distance(three) - 1.0,
                    self.units(one - nearest_of_all),
                    self.units(one - row.cosine),
                    3.0 * row.in_examples,
                    (count.min(32) as f32).ln() / 2.0,
                    taught.len() as f32 / self.index.skill_count().max(1) as f32,
                ]
            });
        }
    }
}

/// What the classifier of examples makes of a request, in log probabilities.
pub(super) struct Lessons {
    other: f32,
    /// Best first.
    likely: Vec<(usize, f32)>,
}

impl Lessons {
    pub fn skills(&self) -> impl Iterator<Item = usize> {
        self.likely.iter().take(BY_EXAMPLES).map(|&(skill, _)| skill)
    }
}

pub(super) fn distance(index: &Index, cosine: f32) -> f32 {
    ((1.0 - cosine) / (1.0 - index.header().unrelated.mean).max(1e-3)).clamp(0.0, 2.0)
}

/// A cosine rescaled for the encoder: 1 for the same text, and 0 for an unrelated one.
pub(crate) fn relatedness(index: &Index, cosine: f32) -> f32 {
    (1.0 - distance(index, cosine)).max(0.0)
}

/// How many standard deviations nearer the row's skill is than a usual one.
pub(crate) fn z_score(row: &Row) -> f32 {
    2.0 * row.meaning[0]
}

/// The probability that the classifier of examples gives the row's skill.
pub(crate) fn example_probability(row: &Row) -> f32 {
    row.taught.map_or(0.0, |taught| taught[1])
}
