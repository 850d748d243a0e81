//! Demand over time.

use std::collections::BTreeMap;

use jiff::civil::DateTime;
use jiff::tz::TimeZone;
use jiff::{Span, Timestamp, ToSpan};
use rustc_hash::FxHashMap;
use serde::Serialize;

/// The finest unit is chosen that gives no more periods with requests than this.
const MAX_PERIODS: usize = 96;
/// Quiet periods are listed too, unless a stray date would make them more than this.
const MAX_WITH_QUIET: usize = 200;

/// The length of a period.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
#[allow(missing_docs)]
pub enum Unit {
    Hour,
    Day,
    Week,
    Month,
    Year,
}

impl Unit {
    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Hour => "hour",
            Self::Day => "day",
            Self::Week => "week",
            Self::Month => "month",
            Self::Year => "year",
        }
    }

    fn start(self, time: DateTime) -> DateTime {
        let day = time.start_of_day();
        match self {
            Self::Hour => time.date().at(time.hour(), 0, 0, 0),
            Self::Day => day,
            Self::Week => day.saturating_sub(time.weekday().to_monday_zero_offset().days()),
            Self::Month => day.first_of_month(),
            Self::Year => day.first_of_year(),
        }
    }

    fn span(self) -> Span {
        match self {
            Self::Hour => 1.hour(),
            Self::Day => 1.day(),
            Self::Week => 1.week(),
            Self::Month => 1.month(),
            Self::Year => 1.year(),
        }
    }

    fn label(self, start: DateTime) -> String {
        let format = match self {
            Self::Hour => "%Y-%m-%d %H:00",
            Self::Day | Self::Week => "%Y-%m-%d",
            Self::Month => "%Y-%m",
            Self::Year => "%Y",
        };
        start.strftime(format).to_string()
    }
}

/// The rows that have a time, by period.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Timeline {
    /// The length of a period. Weeks start on Monday.
    pub unit: Unit,
    /// The periods, in order.
    pub periods: Vec<Period>,
}

/// The requests of one period.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Period {
    /// When it starts, in UTC.
    pub start: String,
    /// All of its requests.
    pub requests: usize,
    /// Those that fired no skill.
    pub unmatched: usize,
    /// The others, by skill.
    pub skills: BTreeMap<String, usize>,
}

/// Requests by skill number, or `None` for no skill.
type Counts = FxHashMap<Option<u32>, usize>;

pub(super) struct Buckets {
    unit: Unit,
    counts: BTreeMap<DateTime, Counts>,
}

impl Buckets {
    pub fn new() -> Self {
        Self { unit: Unit::Hour, counts: BTreeMap::new() }
    }

    pub fn add(&mut self, time: Timestamp, skill: Option<u32>) {
        let start = self.unit.start(TimeZone::UTC.to_datetime(time));
        *self.counts.entry(start).or_default().entry(skill).or_default() += 1;
        // Days are as coarse as it gets for now, since weeks do not add up to months.
        if self.unit == Unit::Hour && self.counts.len() > MAX_PERIODS {
            *self = self.by(Unit::Day);
        }
    }

    fn by(&self, unit: Unit) -> Self {
        let mut merged: BTreeMap<DateTime, Counts> = BTreeMap::new();
        for (&start, counts) in &self.counts {
            let into = merged.entry(unit.start(start)).or_default();
            for (&skill, count) in counts {
                *into.entry(skill).or_default() += count;
            }
        }
        Self { unit, counts: merged }
    }

    /// Every period from the first to the last, if there are at most `limit`.
    fn unbroken(&self, limit: usize) -> Option<Vec<DateTime>> {
        let (first, last) = (self.counts.keys().next()?, self.counts.keys().next_back()?);
        let starts: Vec<_> = first
            .series(self.unit.span())
            .take_while(|start| start <= last)
            .take(limit + 1)
            .collect();
        (starts.len() <= limit).then_some(starts)
    }

    /// Hours that all start a day come from dates without a time.
    fn is_readable(&self) -> bool {
        match self.unit {
            Unit::Hour => {
                self.unbroken(MAX_PERIODS).is_some()
                    && self.counts.keys().any(|start| start.hour() > 0)
            }
            _ => self.counts.len() <= MAX_PERIODS,
        }
    }

    pub fn finish<'a>(self, name: impl Fn(u32) -> &'a str) -> Option<Timeline> {
        self.counts.first_key_value()?;
        let units = [self.unit, Unit::Day, Unit::Week, Unit::Month];
        let mut readable =
            units.into_iter().map(|unit| self.by(unit)).filter(Self::is_readable).peekable();
        let finest = readable.peek().map_or(Unit::Year, |buckets| buckets.unit);
        let chosen = readable
            .find(|buckets| buckets.unbroken(MAX_WITH_QUIET).is_some())
            .unwrap_or_else(|| self.by(finest));
        let starts = chosen
            .unbroken(MAX_WITH_QUIET)
            .unwrap_or_else(|| chosen.counts.keys().copied().collect());
        let period = |start| {
            let mut period = Period { start: chosen.unit.label(start), ..Period::default() };
            for (&skill, &count) in chosen.counts.get(&start).into_iter().flatten() {
                period.requests += count;
                match skill {
                    Some(skill) => {
                        *period.skills.entry(name(skill).to_owned()).or_default() += count
                    }
                    None => period.unmatched += count,
                }
            }
            period
        };
        Some(Timeline { unit: chosen.unit, periods: starts.into_iter().map(period).collect() })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_unit_suits_the_span_and_no_row_is_lost() {
        let first: Timestamp = "2026-03-04T05:30:00Z".parse().unwrap();
        for (rows, hours_apart, unit, start, periods) in [
            (10, 2, Unit::Hour, "2026-03-04 05:00", 19),
            (240, 1, Unit::Day, "2026-03-04", 11),
            (2, 240, Unit::Day, "2026-03-04", 11),
            (200, 24, Unit::Week, "2026-03-02", 29),
            (1_000, 24, Unit::Month, "2026-03", 33),
            (2, 24 * 365 * 50, Unit::Day, "2026-03-04", 2),
        ] {
            let mut buckets = Buckets::new();
            (0..rows)
                .rev()
                .for_each(|row| buckets.add(first + (row * hours_apart).hours(), Some(0)));
            let timeline = buckets.finish(|_| "a").unwrap();
            assert_eq!(
                (timeline.unit, &*timeline.periods[0].start, timeline.periods.len()),
                (unit, start, periods)
            );
            assert_eq!(
                timeline.periods.iter().map(|period| period.requests).sum::<usize>(),
                rows as usize
            );
        }
    }
}
