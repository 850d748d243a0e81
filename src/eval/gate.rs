//! Limits that fail a build.

use std::fmt;

use serde::Serialize;

use super::{Error, Metrics};

/// A limit on one figure, as a share from 0 to 1.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Gate {
    /// Top-1 must reach this.
    MinTop1(f64),
    /// Routed right must reach this.
    MinRoutedRight(f64),
    /// False fires must not pass this.
    MaxFalseFires(f64),
    /// Near-miss fires must not pass this.
    MaxNearMissFires(f64),
}

/// A figure held against its limit.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct GateResult {
    /// The flag that set the limit.
    pub flag: &'static str,
    /// The limit.
    pub limit: f64,
    /// The figure.
    pub value: f64,
    /// Whether the figure is within the limit.
    pub passed: bool,
}

impl Gate {
    /// Holds `metrics` to the limit. A figure that no case measures is an error, never a pass.
    pub fn check(self, metrics: &Metrics) -> Result<GateResult, Error> {
        let positives = "whose `expected` names a skill";
        let (flag, limit, share, needs) = match self {
            Self::MinTop1(limit) => ("--min-top1", limit, metrics.top1, positives),
            Self::MinRoutedRight(limit) => {
                ("--min-routed-right", limit, metrics.routed_right, positives)
            }
            Self::MaxFalseFires(limit) => {
                let needs = "with `\"expected\": []`, or use --max-near-miss-fires for `should_trigger: false`";
                ("--max-false-fires", limit, metrics.false_fires, needs)
            }
            Self::MaxNearMissFires(limit) => {
                ("--max-near-miss-fires", limit, metrics.near_miss_fires, "with `not`")
            }
        };
        let value = share.ok_or(Error::EmptyGate { flag, needs })?.value;
        // A limit typed in percent can land one rounding step beside an equal share.
        let slack = 1e-12;
        let passed = match self {
            Self::MinTop1(_) | Self::MinRoutedRight(_) => value >= limit - slack,
            Self::MaxFalseFires(_) | Self::MaxNearMissFires(_) => value <= limit + slack,
        };
        Ok(GateResult { flag, limit, value, passed })
    }
}

impl fmt::Display for GateResult {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let verdict = if self.passed { "passed" } else { "FAILED" };
        write!(
            f,
            "{} {:.2}% {verdict} at {:.2}%",
            self.flag,
            self.limit * 100.0,
            self.value * 100.0
        )
    }
}

/// Reads a share as people type it. A bare number from 2 to 100 can only be a percentage.
///
/// ```
/// use skillroute::eval::parse_share;
///
/// assert_eq!(["0.75", "75%", "75"].map(parse_share), [Ok(0.75), Ok(0.75), Ok(0.75)]);
/// assert!(parse_share("1.5").is_err());
/// ```
pub fn parse_share(text: &str) -> Result<f64, &'static str> {
    let percent = text.trim().strip_suffix('%');
    match percent.unwrap_or(text).trim().parse::<f64>() {
        Ok(number @ 0.0..=100.0) if percent.is_some() || number >= 2.0 => Ok(number / 100.0),
        Ok(number @ 0.0..=1.0) => Ok(number),
        _ => Err("write a share from 0 to 1, such as 0.05, or a percentage, such as 5%"),
    }
}
