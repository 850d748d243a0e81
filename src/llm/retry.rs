//! Whether to try again, and when.

use std::time::{Duration, SystemTime};

use reqwest::header::HeaderMap;

use super::Error;

const RETRIES: u32 = 2;

/// How long to wait before repeating a call that has been repeated `retries` times, if at all.
pub(super) fn delay(error: &Error, headers: &HeaderMap, retries: u32) -> Option<Duration> {
    let header = |name| headers.get(name)?.to_str().ok().map(str::trim);
    let may_clear = match (header("x-should-retry"), error) {
        (Some("true"), _) => true,
        (Some("false"), _) => false,
        (_, Error::Rejected(rejection)) => {
            matches!(rejection.status, 408 | 409 | 429 | 500..) && !rejection.is_out_of_credit
        }
        (_, error) => matches!(error, Error::Unreachable { .. } | Error::TimedOut(_)),
    };
    if !may_clear || retries >= RETRIES {
        return None;
    }
    let seconds =
        |text: &str, unit: f64| Duration::try_from_secs_f64(text.parse::<f64>().ok()? * unit).ok();
    let until = |date| httpdate::parse_http_date(date).ok()?.duration_since(SystemTime::now()).ok();
    let asked = (header("retry-after-ms").and_then(|text| seconds(text, 0.001)))
        .or_else(|| header("retry-after").and_then(|text| seconds(text, 1.0).or(until(text))));
    let backoff = Duration::from_millis(500 << retries).mul_f64(1.0 - fastrand::f64() / 4.0);
    Some(asked.unwrap_or(backoff))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn wait(headers: &[(&'static str, &str)], retries: u32) -> Option<f64> {
        let pairs = headers.iter().map(|(name, v)| (name.parse().unwrap(), v.parse().unwrap()));
        let error = Error::TimedOut(Duration::ZERO);
        delay(&error, &pairs.collect(), retries).map(|delay| delay.as_secs_f64())
    }

    #[test]
    fn the_server_decides_first() {
        assert_eq!(wait(&[("retry-after-ms", "250"), ("retry-after", "9")], 0), Some(0.25));
        assert_eq!(wait(&[("retry-after", "9")], 0), Some(9.0));
        assert_eq!(wait(&[("x-should-retry", "false")], 0), None);
        let date = httpdate::fmt_http_date(SystemTime::now() + Duration::from_secs(600));
        assert!((500.0..=600.0).contains(&wait(&[("retry-after", &date)], 0).unwrap()));
    }

    #[test]
    fn otherwise_the_wait_doubles_and_ends() {
        for nonsense in ["soon", "-1", "NaN", "1e99"] {
            assert!((0.375..=0.5).contains(&wait(&[("retry-after", nonsense)], 0).unwrap()));
        }
        assert!((0.75..=1.0).contains(&wait(&[], 1).unwrap()));
        assert_eq!(wait(&[], 2), None);
    }
}
