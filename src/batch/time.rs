//! Reads the times that logs carry.

use jiff::Timestamp;
use jiff::civil::DateTime;
use jiff::tz::Offset;

/// The usual names of a row's time, the likeliest first.
pub(super) const FIELDS: [&str; 10] = [
    "timestamp",
    "@timestamp",
    "created_at",
    "createdAt",
    "datetime",
    "date",
    "time",
    "ts",
    "created",
    "日時",
];

/// The moment that `text` names, taken as UTC unless it has an offset. A date with the year last
/// gives `None`, since 01/02/2024 could be in January or February.
pub(super) fn parse(text: &str) -> Option<Timestamp> {
    let text = text.trim();
    text.parse()
        .ok()
        .or_else(|| since_1970(text.parse().ok()?))
        .or_else(|| text.replace(" +", "+").replace(" -", "-").parse().ok())
        .or_else(|| Offset::UTC.to_timestamp(text.parse().ok().or_else(|| year_first(text))?).ok())
        .or_else(|| Some(jiff::fmt::rfc2822::parse(text).ok()?.timestamp()))
}

/// Seconds, or milli-, micro- or nanoseconds: only one of them gives a year from 1973 to 2099.
fn since_1970(count: f64) -> Option<Timestamp> {
    let mut readings = [1.0, 1e3, 1e6, 1e9].into_iter().map(|per_second| count / per_second);
    let seconds = readings.find(|seconds| (1e8..4.1e9).contains(seconds))?;
    Timestamp::from_millisecond((seconds * 1e3).round() as i64).ok()
}

/// Spellings such as `2024/1/2 3:04` and `2024年1月2日`.
fn year_first(text: &str) -> Option<DateTime> {
    let mut numbers = text.split(|c: char| !c.is_ascii_digit()).filter(|part| !part.is_empty());
    let year = numbers.next().filter(|year| year.len() == 4)?.parse().ok()?;
    let mut next = |absent: Option<i8>| numbers.next().map_or(absent, |part| part.parse().ok());
    let (month, day, hour) = (next(None)?, next(None)?, next(Some(0))?);
    let says = |words: [&str; 3]| words.iter().any(|word| text.contains(word));
    let hour = match (says(["AM", "am", "午前"]), says(["PM", "pm", "午後"])) {
        (false, false) => hour,
        (_, afternoon) => hour % 12 + 12 * i8::from(afternoon),
    };
    DateTime::new(year, month, day, hour, next(Some(0))?, next(Some(0))?, 0).ok()
}

#[cfg(test)]
mod tests {
    use super::parse;

    #[test]
    fn spellings_of_one_moment_agree() {
        for text in [
            "2024-01-02T15:04:00Z",
            "2024-01-03 00:04:00 +0900",
            "2024-01-02 15:04",
            "2024-01-02 15:04:00 UTC",
            "2024/1/2 3:04 PM",
            "2024年1月2日 15時04分",
            "Tue, 02 Jan 2024 15:04:00 GMT",
            "1704207840",
            "1704207840000",
            "1704207840000000000",
        ] {
            assert_eq!(parse(text).map(|time| time.as_second()), Some(1_704_207_840), "{text}");
        }
    }

    #[test]
    fn unclear_dates_are_not_guessed() {
        for text in ["01/02/2024", "24-01-02", "45293", "2024-13-01", "12:30", "soon"] {
            assert_eq!(parse(text), None, "{text}");
        }
    }
}
