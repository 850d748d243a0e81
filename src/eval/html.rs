//! An evaluation as one HTML page.

use super::{Evaluation, Run, Share, SweepPoint};
use crate::report::chart::{self, Guide, MUTED, Point, Stack};
use crate::report::format::{Table, percent};
use crate::report::page::{Markup, Page, Width};

const CHARTED_PAIRS: usize = 12;
const OPEN_ROWS: usize = 12;

impl Evaluation {
    /// A self-contained page: the figures, then each run's charts and misses.
    pub fn to_html(&self) -> String {
        let mut page = Page::new("Skill selection", &self.headline());
        if let [run] = &self.runs[..] {
            page.tiles(run.tiles());
        } else {
            page.section(
                Width::Full,
                "Side by side",
                "",
                Markup::table(&self.figures(), usize::MAX),
            );
        }
        for run in &self.runs {
            let of =
                if self.runs.len() > 1 { format!(": {}", self.label(run)) } else { String::new() };
            let mut add = |width, title: &str, note: &str, body| {
                page.section(width, &format!("{title}{of}"), note, body)
            };
            add(
                Width::Half,
                "Threshold",
                "What would fire at each threshold.",
                run.threshold_curve(),
            );
            let note = "Confidence can be trusted where the line follows the diagonal.";
            add(Width::Half, "Reliability", note, run.reliability_plot());
            if let Some(moves) = &run.baseline {
                add(
                    Width::Full,
                    "Since the baseline",
                    &moves.headline(),
                    Markup::table(&moves.table(), OPEN_ROWS),
                );
            }
            let note = "The expected skill → the skill that ranked first.";
            add(Width::Full, "Most confused pairs", note, run.confusion_bars());
            if self.runs.len() == 1 {
                add(Width::Half, "Figures", "", Markup::table(&self.figures(), usize::MAX));
                add(
                    Width::Half,
                    "Skills",
                    "Most errors first.",
                    Markup::table(&run.skill_table(), OPEN_ROWS),
                );
            }
            add(
                Width::Full,
                "Misses",
                "Most confident first.",
                Markup::table(&run.miss_table(), OPEN_ROWS),
            );
        }
        page.finish()
    }
}

impl Run {
    fn tiles(&self) -> Vec<(&'static str, String, String)> {
        let metrics = &self.metrics;
        let shares = [
            ("Top-1", metrics.top1),
            ("Routed right", metrics.routed_right),
            ("False fires", metrics.false_fires),
            ("Near-miss fires", metrics.near_miss_fires),
        ];
        let tile = |(name, share): (&'static str, Option<Share>)| {
            share.map(|share| {
                (
                    name,
                    percent(share.value),
                    format!("{} to {}", percent(share.low), percent(share.high)),
                )
            })
        };
        let calibration = (metrics.calibration_error).map(|error| {
            (
                "Calibration error",
                format!("{:.3}", error.value),
                format!("{:.3} to {:.3}", error.low, error.high),
            )
        });
        let (median, p95) = (self.latency.median_ms, self.latency.p95_ms);
        let latency = ("Median latency", format!("{median:.1} ms"), format!("p95: {p95:.1} ms"));
        shares.into_iter().filter_map(tile).chain(calibration).chain([latency]).collect()
    }

    fn threshold_curve(&self) -> Markup {
        let line = |figure: fn(&SweepPoint) -> Option<Share>| {
            let at = |at: &SweepPoint| {
                Some(Point { interval: None, ..point(at.threshold.into(), figure(at)?) })
            };
            self.sweep.iter().filter_map(at).collect()
        };
        let lines = [
            (("routed right", 0), line(|at| at.routed_right)),
            (("wrong skill", 1), line(|at| at.wrong_skill)),
            (("false fires", 3), line(|at| at.false_fires)),
            (("near-miss fires", 2), line(|at| at.near_miss_fires)),
        ];
        let in_use = self.variant.threshold;
        chart::plot(
            "threshold",
            Guide::Upright(in_use.into(), format!("in use: {in_use:.2}")),
            &lines,
        )
    }

    fn reliability_plot(&self) -> Markup {
        let points =
            self.metrics.reliability.iter().map(|bin| point(bin.confidence, bin.right)).collect();
        chart::plot(
            "confidence",
            Guide::Diagonal,
            &[(("first candidate is right, with 95% interval", 0), points)],
        )
    }

    fn confusion_bars(&self) -> Markup {
        let stacks: Vec<Stack> = (self.confusions.iter().take(CHARTED_PAIRS))
            .map(|pair| Stack {
                label: format!("{} → {}", pair.expected, pair.got),
                parts: vec![pair.fired, pair.count - pair.fired],
            })
            .collect();
        chart::bars(Width::Full, &[("fired", 1), ("did not fire", MUTED)], &stacks)
            .and(Markup::table(&self.confusion_table(), 0))
    }

    fn miss_table(&self) -> Table {
        let mut table =
            Table::new(["line", "miss", "wanted", "got", "request"]).ending_in_request();
        for miss in &self.misses {
            table.push([
                &miss.line.to_string(),
                miss.kind.label(),
                &miss.wanted(),
                &miss.got(),
                &miss.query,
            ]);
        }
        table
    }
}

fn point(x: f64, share: Share) -> Point {
    let note = format!("({} of {})", share.count, share.of);
    Point { x, y: share.value, interval: Some((share.low, share.high)), note }
}
