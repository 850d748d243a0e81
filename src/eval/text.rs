//! An evaluation as terminal text, and the tables that its page shares.

use super::{Change, Estimate, Evaluation, Metrics, Moves, Run, Share};
use crate::report::format::{Table, count, percent, plural};
use crate::terminal::one_line;

/// How much of an evaluation to show.
#[derive(Clone, Copy, Debug)]
pub struct Detail {
    /// The most rows of each list.
    pub rows: usize,
    /// Whether to show the threshold sweep.
    pub sweep: bool,
}

impl Evaluation {
    /// The figures side by side and, for a single run, the detail behind them.
    pub fn to_text(&self, detail: Detail) -> String {
        let mut text = format!("{}\n\n", self.headline());
        text += &self.figures().to_text(usize::MAX);
        for run in &self.runs {
            let of =
                if self.runs.len() > 1 { format!(" ({})", self.label(run)) } else { String::new() };
            if detail.sweep {
                text += &run.sweep_table().section(&format!("Threshold sweep{of}"), usize::MAX);
            }
            if self.runs.len() == 1 {
                text += &run.skill_table().section("Skills, most errors first", detail.rows);
                text += &run.confusion_table().section("Most confused pairs", detail.rows);
                text += &run.misses_text(detail.rows);
            }
            if let Some(moves) = &run.baseline {
                text += &format!("\nSince the baseline{of}: {}\n", moves.headline());
                text += &moves.table().to_text(usize::MAX);
            }
        }
        for run in &self.runs {
            let passed = run.gates.iter().filter(|gate| gate.passed);
            let lines: String =
                passed.map(|gate| format!("\n{}: {gate}", self.label(run))).collect();
            text += &if lines.is_empty() { lines } else { lines + "\n" };
        }
        text
    }

    pub(super) fn headline(&self) -> String {
        let skills = self.runs.first().map_or(0, |run| run.variant.skills);
        let mut line = format!("{} on {}", plural(self.cases, "case"), plural(skills, "skill"));
        if self.unlabelled > 0 {
            line += &format!(", leaving out {} with no label", plural(self.unlabelled, "row"));
        }
        line
    }

    /// The run's strategy, and its model where the runs have several.
    pub fn label(&self, run: &Run) -> String {
        let differs = |model: &String| {
            self.runs.iter().flat_map(|run| &run.variant.model).any(|other| other != model)
        };
        match run.variant.model.as_ref().filter(|model| differs(model)) {
            Some(model) => format!("{} {model}", run.variant.strategy),
            None => run.variant.strategy.clone(),
        }
    }

    /// A row for each figure that some run has, and a column for each run.
    pub(super) fn figures(&self) -> Table {
        let labels = self.runs.iter().map(|run| self.label(run));
        let mut table = Table::new(
            ["figure (95% interval)".to_owned(), "cases".to_owned()].into_iter().chain(labels),
        );
        let mut add = |name: &str, cases: Option<usize>, cell: &dyn Fn(&Run) -> Option<String>| {
            let cells: Vec<Option<String>> = self.runs.iter().map(cell).collect();
            if cells.iter().any(Option::is_some) {
                let start = [name.to_owned(), cases.map(count).unwrap_or_default()];
                table.push(
                    start
                        .into_iter()
                        .chain(cells.into_iter().map(|cell| cell.unwrap_or("-".into()))),
                );
            }
        };
        let first = self.runs.first();
        let cases =
            |figure: Figure| first.and_then(|run| figure(&run.metrics)).map(|share| share.of);
        let (ranking, firing) = SHARES.split_at(3);
        for &(name, figure) in ranking {
            add(name, cases(figure), &|run| figure(&run.metrics).map(share_cell));
        }
        add("MRR", cases(|m| m.top1), &|run| run.metrics.mrr.map(estimate_cell));
        for &(name, figure) in firing {
            if name != NEEDLESS_ALSO
                || self
                    .runs
                    .iter()
                    .any(|run| figure(&run.metrics).is_some_and(|share| share.count > 0))
            {
                add(name, cases(figure), &|run| figure(&run.metrics).map(share_cell));
            }
        }
        let binned = first.map(|run| run.metrics.reliability.iter().map(|bin| bin.right.of).sum());
        add("calibration error", binned, &|run| run.metrics.calibration_error.map(estimate_cell));
        add("threshold", None, &|run| {
            (!run.sweep.is_empty()).then(|| format!("{:.2}", run.variant.threshold))
        });
        add("median latency, ms", None, &|Run { latency: l, .. }| {
            Some(format!("{:.2} ({:.2}–{:.2})", l.median_ms, l.median_low_ms, l.median_high_ms))
        });
        add("95th percentile, ms", None, &|run| Some(format!("{:.2}", run.latency.p95_ms)));
        add("requests/s in batches", None, &|run| {
            run.latency.batch_per_s.map(|rate| count(rate.round() as usize))
        });
        add("LLM calls", None, &|run| run.spent.map(|spent| count(spent.calls as usize)));
        add("LLM calls that failed", None, &|run| {
            (run.llm_failed > 0).then(|| count(run.llm_failed))
        });
        add("LLM tokens in", None, &|run| {
            run.spent.map(|spent| count(spent.input_tokens as usize))
        });
        add("LLM tokens out", None, &|run| {
            run.spent.map(|spent| count(spent.output_tokens as usize))
        });
        table
    }
}

type Figure = fn(&Metrics) -> Option<Share>;

const NEEDLESS_ALSO: &str = "needless second skill";

const SHARES: [(&str, Figure); 8] = [
    ("top-1", |m| m.top1),
    ("recall at 3", |m| m.recall_at_3),
    ("recall at 5", |m| m.recall_at_5),
    ("routed right", |m| m.routed_right),
    ("false fires", |m| m.false_fires),
    ("near-miss fires", |m| m.near_miss_fires),
    ("multi completed", |m| m.multi_complete),
    (NEEDLESS_ALSO, |m| m.needless_also),
];

fn share_cell(share: Share) -> String {
    format!("{} ({:.1}–{:.1})", percent(share.value), share.low * 100.0, share.high * 100.0)
}

fn estimate_cell(estimate: Estimate) -> String {
    format!("{:.3} ({:.3}–{:.3})", estimate.value, estimate.low, estimate.high)
}

impl Run {
    pub(super) fn sweep_table(&self) -> Table {
        let mut table = Table::new([
            "threshold",
            "routed right",
            "wrong skill",
            "false fires",
            "near-miss fires",
            "",
        ]);
        for point in &self.sweep {
            let shares =
                [point.routed_right, point.wrong_skill, point.false_fires, point.near_miss_fires];
            let cells =
                shares.map(|share| share.map_or("-".to_owned(), |share| percent(share.value)));
            let mark = if point.threshold == self.variant.threshold { "in use" } else { "" };
            table.push(
                [format!("{:.2}", point.threshold)]
                    .into_iter()
                    .chain(cells)
                    .chain([mark.to_owned()]),
            );
        }
        table
    }

    pub(super) fn skill_table(&self) -> Table {
        let cell = |share: Option<Share>| {
            share.map_or("-".to_owned(), |share| {
                format!("{} ({}/{})", percent(share.value), share.count, share.of)
            })
        };
        let mut table = Table::new(["skill", "precision", "recall"]);
        for score in &self.by_skill {
            table.push([score.name.clone(), cell(score.precision), cell(score.recall)]);
        }
        table
    }

    pub(super) fn confusion_table(&self) -> Table {
        let mut table = Table::new(["expected", "ranked first", "times", "fired", "for example"])
            .ending_in_request();
        for pair in &self.confusions {
            table.push([
                &pair.expected,
                &pair.got,
                &count(pair.count),
                &count(pair.fired),
                &pair.example,
            ]);
        }
        table
    }

    fn misses_text(&self, rows: usize) -> String {
        if self.misses.is_empty() || rows == 0 {
            return String::new();
        }
        let shown = rows.min(self.misses.len());
        let mut text =
            format!("\nMisses, most confident first ({shown} of {})\n", count(self.misses.len()));
        for miss in &self.misses[..shown] {
            let (kind, wanted, got) = (miss.kind.label(), miss.wanted(), miss.got());
            text += &format!("{}:{}: {kind}: wanted {wanted}, got {got}\n", miss.file, miss.line);
            text += &format!("    {}\n", one_line(&miss.query, 96));
        }
        text
    }
}

impl Moves {
    pub(super) fn headline(&self) -> String {
        let [broke, fixed] = [Change::Broke, Change::Fixed]
            .map(|change| self.moved.iter().filter(|moved| moved.change == change).count());
        let (moved, compared) = (self.moved.len(), plural(self.compared, "shared request"));
        format!("{moved} of {compared} moved ({broke} broke, {fixed} fixed)")
    }

    pub(super) fn table(&self) -> Table {
        let mut table = Table::new(["change", "before", "now", "request"]).ending_in_request();
        for moved in &self.moved {
            let [before, after] =
                [&moved.before, &moved.after].map(|skill| skill.as_deref().unwrap_or("no skill"));
            table.push([moved.change.label(), before, after, &moved.query]);
        }
        table
    }
}
