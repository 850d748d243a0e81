//! A report as terminal text, and the tables that its page shares.

use super::format::{Table, count, percent, plural};
use super::{Agreement, Cluster, Report};
use crate::terminal::one_line;

const SAMPLES_SHOWN: usize = 3;
const BAR_COLUMNS: usize = 30;

impl Report {
    /// The report, with at most `limit` entries in each list.
    pub fn to_text(&self, limit: usize) -> String {
        let mut text = format!("{}\n", self.headline());
        text.extend(self.cautions().iter().map(|caution| format!("{caution}\n")));
        text += &clusters("Skills worth writing", &self.clusters, limit);
        text += &clusters(
            "Unmatched requests close to an existing skill",
            &self.near_clusters,
            limit.div_ceil(3),
        );
        text += &self.demand_table().section("Demand by skill", limit);
        text += &self.timeline_text(limit);
        if !self.never_used.is_empty() && limit > 0 {
            let shown = &self.never_used[..self.never_used.len().min(limit * 3)];
            let more = if shown.len() < self.never_used.len() { ", …" } else { "" };
            let (unused, all) = (count(self.never_used.len()), plural(self.skills, "skill"));
            text += &format!("\nNever used: {unused} of {all}\n{}{more}\n", shown.join(", "));
        }
        text += &self.competing_table().section("Pairs that compete", limit);
        if let Some(agent) = &self.agent {
            text += &format!("\n{}\n{}", agent.headline(), agent.table().to_text(limit));
        }
        text
    }

    pub(super) fn share(&self, requests: usize) -> String {
        percent(requests as f64 / self.requests.max(1) as f64)
    }

    fn headline(&self) -> String {
        let part = |requests| format!("{} ({})", count(requests), self.share(requests));
        let (all, matched, unmatched) =
            (plural(self.requests, "request"), part(self.matched), part(self.unmatched));
        format!("{all}: {matched} fired a skill, {unmatched} none")
    }

    /// What limits the report, a sentence each.
    pub(super) fn cautions(&self) -> Vec<String> {
        let bad = self.bad_rows.example.as_ref().map(|first| {
            format!(
                "Left out: {} with no decision. The first: {}",
                plural(self.bad_rows.count, "row"),
                one_line(first, 200)
            )
        });
        let unclear = self.unclear_times.example.as_ref().map(|first| {
            let (rows, first) = (plural(self.unclear_times.count, "row"), one_line(first, 40));
            format!("Left off the timeline: {rows} with an unclear time, such as {first}. Write the year first.")
        });
        let mut foreign = self.demand.iter().filter(|demand| !demand.in_library);
        let foreign = foreign.next().map(|first| {
            let skills = plural(1 + foreign.count(), "skill");
            format!("The log names {skills} that this library lacks, such as {}. Pass the --skills that classified it.", first.skill)
        });
        [bad, unclear, foreign].into_iter().flatten().collect()
    }

    pub(super) fn demand_table(&self) -> Table {
        let mut table = Table::new(["skill", "requests", "share", "as second", "confidence"]);
        for demand in &self.demand {
            let confidence =
                demand.mean_confidence.map_or("-".to_owned(), |mean| format!("{mean:.2}"));
            table.push([
                demand.skill.clone(),
                count(demand.requests),
                self.share(demand.requests),
                count(demand.also),
                confidence,
            ]);
        }
        table
    }

    pub(super) fn competing_table(&self) -> Table {
        let mut table =
            Table::new(["skill", "against", "requests", "for example"]).ending_in_request();
        for pair in &self.competing {
            table.push([&pair.skills[0], &pair.skills[1], &count(pair.requests), &pair.example]);
        }
        table
    }

    fn timeline_text(&self, limit: usize) -> String {
        let Some(timeline) = self.timeline.as_ref().filter(|timeline| timeline.periods.len() > 1)
        else {
            return String::new();
        };
        let busiest =
            timeline.periods.iter().map(|period| period.requests).max().unwrap_or(0).max(1);
        let mut table =
            Table::new([timeline.unit.name(), "requests", "unmatched", "", "most wanted"]);
        for period in timeline.periods.iter().rev() {
            let bar = "█".repeat((period.requests * BAR_COLUMNS).div_ceil(busiest));
            let top = period
                .skills
                .iter()
                .rev()
                .max_by_key(|&(_, count)| count)
                .map_or("", |(name, _)| name);
            // Dots keep every bar the same width, so that it starts at the left.
            table.push([
                &period.start,
                &count(period.requests),
                &count(period.unmatched),
                &format!("{bar:·<BAR_COLUMNS$}"),
                top,
            ]);
        }
        table.section("Demand over time in UTC, latest first", limit)
    }
}

fn clusters(title: &str, clusters: &[Cluster], limit: usize) -> String {
    let shown = &clusters[..limit.min(clusters.len())];
    let mut text = match shown.len() {
        0 => return String::new(),
        all if all == clusters.len() => format!("\n{title}\n"),
        some => format!("\n{title} ({some} of {})\n", clusters.len()),
    };
    for (place, cluster) in shown.iter().enumerate() {
        text += &format!("{:>2}. {} ({})\n", place + 1, cluster.title(), cluster.note());
        let samples = cluster.samples.iter().take(SAMPLES_SHOWN);
        text.extend(samples.map(|sample| format!("      {}\n", one_line(sample, 94))));
    }
    text
}

impl Cluster {
    pub(super) fn title(&self) -> String {
        if self.key_words.is_empty() {
            "no shared words".to_owned()
        } else {
            self.key_words.join(", ")
        }
    }

    pub(super) fn note(&self) -> String {
        let size = format!(
            "{}{}",
            if self.estimated { "about " } else { "" },
            plural(self.size, "request")
        );
        match &self.nearest_skill {
            Some(skill) => format!("{size}; nearest skill: {skill}"),
            None => size,
        }
    }
}

impl Agreement {
    pub(super) fn headline(&self) -> String {
        let (agreed, recorded) = (count(self.agreed), plural(self.recorded, "request"));
        format!("The agent chose as the router does on {agreed} of {recorded}")
    }

    pub(super) fn table(&self) -> Table {
        let mut table =
            Table::new(["agent", "router", "requests", "for example"]).ending_in_request();
        for difference in &self.differences {
            let [agent, router] = [&difference.agent, &difference.router]
                .map(|skill| skill.as_deref().unwrap_or("no skill"));
            table.push([agent, router, &count(difference.requests), &difference.example]);
        }
        table
    }
}
