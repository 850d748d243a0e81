//! A report as one HTML page.

use super::chart::{self, FAINT, Key, MUTED, Stack};
use super::format::{count, percent, plural};
use super::page::{Markup, Page, Width};
use super::topics::LISTED;
use super::{Cluster, Period, Report, Timeline};

const CHARTED: usize = 15;
const OPEN_ROWS: usize = 10;
const SAMPLES_SHOWN: usize = 4;

impl Report {
    /// A self-contained page.
    pub fn to_html(&self) -> String {
        let scope = format!(
            "{} against {}.",
            plural(self.requests, "request"),
            plural(self.skills, "skill")
        );
        let mut page =
            Page::new("What the library needs", &[vec![scope], self.cautions()].concat().join(" "));
        page.tiles(self.tiles());
        let width = if self.clusters.is_empty() { Width::Full } else { Width::Half };
        page.section(
            width,
            "Demand by skill",
            "The requests that each skill fired on.",
            self.demand_bars(width),
        );
        page.section(
            Width::Half,
            "Unmet demand",
            "Unmatched requests, by topic.",
            self.cluster_bars(),
        );
        if let Some(timeline) = self.timeline.as_ref().filter(|timeline| timeline.periods.len() > 1)
        {
            let note = format!("Requests by {}, in UTC.", timeline.unit.name());
            page.section(Width::Full, "Demand over time", &note, self.timeline_columns(timeline));
        }
        let note = "Topics that no skill covers, the largest and tightest first.";
        page.section(Width::Full, "Skills worth writing", note, cards(&self.clusters, CHARTED));
        let note = "Nothing fired on these, though a skill seems meant for them. Add their words to its description, or teach it with learn.";
        page.section(
            Width::Full,
            "Close to an existing skill",
            note,
            cards(&self.near_clusters, 6),
        );
        let note = "They ranked first and second with little between them. Merge them, or say in each description what the other is for.";
        page.section(
            Width::Full,
            "Pairs that compete",
            note,
            Markup::table(&self.competing_table(), OPEN_ROWS),
        );
        if let Some(agent) = &self.agent {
            let table = Markup::table(&agent.table(), OPEN_ROWS);
            page.section(
                Width::Full,
                "Where the agent chose otherwise",
                &format!("{}.", agent.headline()),
                table,
            );
        }
        let note = "Nobody needed these, or their descriptions miss the words that people use.";
        page.section(Width::Full, "Never used", note, Markup::chips(&self.never_used, 60));
        page.finish()
    }

    fn tiles(&self) -> Vec<(&'static str, String, String)> {
        let unmet = self.clusters.iter().map(|cluster| cluster.size).sum();
        let more = if self.clusters.len() == LISTED { "+" } else { "" };
        let mut tiles = vec![
            ("Fired a skill", self.share(self.matched), plural(self.matched, "request")),
            ("Unmatched", self.share(self.unmatched), plural(self.unmatched, "request")),
            (
                "Topics without a skill",
                count(self.clusters.len()) + more,
                format!("{} of requests", self.share(unmet)),
            ),
            (
                "Never used",
                count(self.never_used.len()),
                format!("of {}", plural(self.skills, "skill")),
            ),
        ];
        tiles.extend(self.agent.as_ref().map(|agent| {
            let share = percent(agent.agreed as f64 / agent.recorded as f64);
            ("Agent agrees", share, format!("on {}", plural(agent.recorded, "request")))
        }));
        tiles
    }

    fn demand_bars(&self, width: Width) -> Markup {
        let charted = self.demand.iter().take(CHARTED);
        let keys = [("fired", 0), ("as a second skill", MUTED)];
        let keys = &keys[..1 + usize::from(charted.clone().any(|demand| demand.also > 0))];
        let stacks: Vec<Stack> = charted
            .map(|demand| Stack {
                label: demand.skill.clone(),
                parts: vec![demand.requests, demand.also],
            })
            .collect();
        chart::bars(width, keys, &stacks).and(Markup::table(&self.demand_table(), 0))
    }

    fn cluster_bars(&self) -> Markup {
        let stack = |cluster: &Cluster| Stack {
            label: cluster.key_words.iter().take(3).cloned().collect::<Vec<_>>().join(", "),
            parts: vec![cluster.size],
        };
        let mut stacks: Vec<Stack> = self.clusters.iter().take(CHARTED).map(stack).collect();
        stacks.sort_by_key(|stack| std::cmp::Reverse(stack.parts[0]));
        chart::bars(Width::Half, &[("unmatched", 1)], &stacks)
    }

    fn timeline_columns(&self, timeline: &Timeline) -> Markup {
        let named: Vec<Key> =
            self.demand.iter().map(|demand| demand.skill.as_str()).zip(0..MUTED).collect();
        let stack = |period: &Period| {
            let mut parts: Vec<usize> = named
                .iter()
                .map(|(name, _)| period.skills.get(*name).copied().unwrap_or(0))
                .collect();
            parts.extend([
                period.requests - period.unmatched - parts.iter().sum::<usize>(),
                period.unmatched,
            ]);
            Stack { label: period.start.clone(), parts }
        };
        let stacks: Vec<Stack> = timeline.periods.iter().map(stack).collect();
        chart::columns(
            &[&named[..], &[("other skills", MUTED), ("unmatched", FAINT)]].concat(),
            &stacks,
        )
    }
}

fn cards(clusters: &[Cluster], limit: usize) -> Markup {
    Markup::cards(clusters.iter().take(limit).zip(1..).map(|(cluster, place)| {
        let samples = &cluster.samples[..cluster.samples.len().min(SAMPLES_SHOWN)];
        (format!("{place}. {}", cluster.title()), cluster.note(), samples)
    }))
}
