//! Figures with their 95% confidence intervals.

use serde::Serialize;

/// The normal quantile of a two-sided 95% interval.
pub(super) const Z: f64 = 1.959_964;

/// A figure and its 95% confidence interval.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Estimate {
    /// The figure.
    pub value: f64,
    /// The interval's lower end.
    pub low: f64,
    /// The interval's upper end.
    pub high: f64,
}

impl Estimate {
    /// The mean of `values` from 0 to 1, or `None` if there are none.
    pub(super) fn mean(values: &[f64]) -> Option<Self> {
        if values.is_empty() {
            return None;
        }
        let n = values.len() as f64;
        let value = values.iter().sum::<f64>() / n;
        let variance = values.iter().map(|x| (x - value).powi(2)).sum::<f64>() / n;
        Some(wilson(value, variance, n))
    }

    pub(super) fn around(value: f64, low: f64, high: f64) -> Self {
        Self { value, low: low.max(0.0).min(value), high: high.min(1.0).max(value) }
    }
}

/// `count` rows out of `of`, with the Wilson interval of that share.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Share {
    /// The share, from 0 to 1.
    pub value: f64,
    /// The interval's lower end.
    pub low: f64,
    /// The interval's upper end.
    pub high: f64,
    /// The rows that count.
    pub count: usize,
    /// The rows that could have.
    pub of: usize,
}

impl Share {
    /// `count` out of `of`, or `None` if there are no rows.
    ///
    /// ```
    /// let share = skillroute::eval::Share::new(8, 10).unwrap();
    /// assert_eq!(format!("{:.3} to {:.3}", share.low, share.high), "0.490 to 0.943");
    /// ```
    pub fn new(count: usize, of: usize) -> Option<Self> {
        (of > 0 && count <= of).then(|| {
            let share = count as f64 / of as f64;
            let Estimate { value, low, high } = wilson(share, share * (1.0 - share), of as f64);
            Self { value, low, high, count, of }
        })
    }

    /// The share of `rows` that are true.
    pub(super) fn of(rows: impl IntoIterator<Item = bool>) -> Option<Self> {
        let (count, of) =
            rows.into_iter().fold((0, 0), |(count, of), hit| (count + usize::from(hit), of + 1));
        Self::new(count, of)
    }
}

/// Wilson's score interval, which stays wide when a few rows all agree.
fn wilson(value: f64, variance: f64, n: f64) -> Estimate {
    let shrink = 1.0 + Z * Z / n;
    let centre = (value + Z * Z / (2.0 * n)) / shrink;
    let reach = Z * (variance / n + Z * Z / (4.0 * n * n)).sqrt() / shrink;
    Estimate::around(value, centre - reach, centre + reach)
}
