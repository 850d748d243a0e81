//! Sorts a skill's text into parts, because a word means more in a name than in a code block.

use std::borrow::Cow;

use rustc_hash::{FxHashMap, FxHashSet};

use super::exclusions::{self, Stance};
use crate::skill::Skill;
use crate::words::words;

/// The opening of a body says what the skill is for.
const LEAD_BYTES: usize = 600;
/// A line that names more skills than this is a list, and describes none of them.
const MOST_NAMES_IN_A_MENTION: usize = 2;
const LONGEST_MENTION_BYTES: usize = 400;
const LONGEST_QUOTE_BYTES: usize = 160;

/// Where in a skill a word stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Part {
    Name,
    Description,
    /// A phrase from the `triggers` field.
    Trigger,
    /// A phrase in quotation marks, in the description or the lead: usually what a user would say.
    Quote,
    Heading,
    /// The opening of the body, and its sections on when to use the skill.
    Lead,
    Prose,
    Code,
    /// What another skill's description sends to this one.
    Referral,
    /// A line of another skill's body that names this one.
    Mention,
    /// What the skill says it is not for.
    Exclusion,
    Example,
}

impl Part {
    pub const ALL: [Self; 12] = [
        Self::Name,
        Self::Description,
        Self::Trigger,
        Self::Quote,
        Self::Heading,
        Self::Lead,
        Self::Prose,
        Self::Code,
        Self::Referral,
        Self::Mention,
        Self::Exclusion,
        Self::Example,
    ];

    pub fn label(self) -> &'static str {
        match self {
            Self::Name => "name",
            Self::Description => "description",
            Self::Trigger => "triggers",
            Self::Quote => "quoted phrase",
            Self::Heading => "heading",
            Self::Lead | Self::Prose => "body",
            Self::Code => "code",
            Self::Referral | Self::Mention => "another skill's reference",
            Self::Exclusion => "do not use",
            Self::Example => "examples",
        }
    }

    /// Whether the part says in brief what the skill is for.
    pub fn is_summary(self) -> bool {
        matches!(self, Self::Name | Self::Description | Self::Trigger | Self::Quote)
    }

    pub fn is_body(self) -> bool {
        matches!(self, Self::Heading | Self::Lead | Self::Prose | Self::Code)
    }
}

/// A sentence or a line of one part.
pub(super) type Line<'a> = (Part, &'a str);

/// Every skill's place in the library, by name.
pub(super) type Names<'a> = FxHashMap<&'a str, usize>;

fn summary(skill: &Skill) -> impl Iterator<Item = (Stance, &str)> {
    [Some(&skill.description), skill.when_to_use.as_ref()]
        .into_iter()
        .flatten()
        .flat_map(|text| exclusions::sentences(text))
        .flat_map(exclusions::split)
}

/// The text that stands for the skill's meaning.
///
/// It is worded as a request, because encoders place requests nearer to each other than to labels.
/// The name is added only when it says something that the description does not.
pub(super) fn card(skill: &Skill) -> String {
    let wanted = summary(skill).filter(|&(stance, _)| stance == Stance::For);
    let phrases = wanted.map(|(_, text)| text).chain(skill.triggers.iter().map(String::as_str));
    card_of(&skill.name, &phrases.collect::<Vec<_>>().join(" "))
}

pub(super) fn card_of(name: &str, description: &str) -> String {
    let known: FxHashSet<u64> = words(description).iter().map(|word| word.term).collect();
    let description = description.trim().trim_end_matches(['.', '。']);
    let opening = match description.as_bytes() {
        [first, second, ..] if first.is_ascii_uppercase() && second.is_ascii_lowercase() => {
            Cow::Owned(description[..1].to_ascii_lowercase() + &description[1..])
        }
        _ => Cow::Borrowed(description),
    };
    if words(name).iter().all(|word| known.contains(&word.term)) {
        format!("Please {opening}.")
    } else {
        format!("Please {opening}. ({})", name.replace(['-', '_', ':'], " "))
    }
}

/// The skill's own lines, and the lines that it gives to the skills it names.
pub(super) struct Analysis<'a> {
    pub own: Vec<Line<'a>>,
    pub given: Vec<(usize, Line<'a>)>,
}

impl<'a> Analysis<'a> {
    pub fn of(skill: &'a Skill, names: &Names) -> Self {
        let mut analysis = Self { own: vec![(Part::Name, &skill.name)], given: Vec::new() };
        let others = |text| named_skills(text, &skill.name, names);
        for (stance, text) in summary(skill) {
            for clause in text.split_inclusive([';', ')']) {
                let targets = others(clause).into_iter();
                analysis.given.extend(targets.map(|target| (target, (Part::Referral, clause))));
            }
            let sends_away = ["For ", "If "].iter().any(|opening| text.starts_with(opening))
                && !others(text).is_empty();
            let against = stance == Stance::Against || sends_away;
            analysis.push(if against { Part::Exclusion } else { Part::Description }, text);
        }
        analysis.own.extend(skill.triggers.iter().map(|text| (Part::Trigger, text.as_str())));

        let (mut in_code, mut section, mut prose_bytes) = (false, Part::Prose, 0);
        for line in skill.body.lines().map(str::trim).filter(|line| !line.is_empty()) {
            if line.starts_with("```") || line.starts_with("~~~") {
                in_code = !in_code;
            } else if in_code {
                analysis.push(Part::Code, line);
            } else if line.starts_with('#') {
                section = section_under(line);
                analysis
                    .push(if section == Part::Exclusion { section } else { Part::Heading }, line);
            } else {
                let targets = others(line);
                if targets.len() <= MOST_NAMES_IN_A_MENTION {
                    let text = &line[..line.floor_char_boundary(LONGEST_MENTION_BYTES)];
                    analysis.given.extend(targets.iter().map(|&to| (to, (Part::Mention, text))));
                }
                let opening = section == Part::Prose && prose_bytes < LEAD_BYTES;
                analysis.push_prose(if opening { Part::Lead } else { section }, line);
                prose_bytes += line.len();
            }
        }
        analysis
    }

    fn push_prose(&mut self, part: Part, line: &'a str) {
        // Deeper in a body, "do not use" is advice on the task and no limit of the skill.
        if part != Part::Lead {
            return self.push(part, line);
        }
        for (stance, text) in exclusions::sentences(line).flat_map(exclusions::split) {
            self.push(if stance == Stance::Against { Part::Exclusion } else { part }, text);
        }
    }

    fn push(&mut self, part: Part, text: &'a str) {
        self.own.push((part, text));
        if matches!(part, Part::Description | Part::Lead) {
            self.own.extend(quotes(text).into_iter().map(|quote| (Part::Quote, quote)));
        }
    }
}

fn section_under(heading: &str) -> Part {
    const AGAINST: &[&str] = &[
        "when not",
        "not to use",
        "not for",
        "do not use",
        "don't use",
        "out of scope",
        "non-goal",
        "anti-trigger",
        "使わない",
        "対象外",
        "不适用",
        "不適用",
    ];
    const FOR: &[&str] = &[
        "when to", "trigger", "use when", "use case", "purpose", "overview", "scope", "goal",
        "使う", "使用", "目的", "概要", "触发", "觸發",
    ];
    let heading = heading.to_lowercase();
    let has = |marks: &[&str]| marks.iter().any(|mark| heading.contains(mark));
    if has(AGAINST) {
        Part::Exclusion
    } else if has(FOR) {
        Part::Lead
    } else {
        Part::Prose
    }
}

fn quotes(text: &str) -> Vec<&str> {
    let mut found = Vec::new();
    let mut open = None::<(usize, char)>;
    let mut previous = ' ';
    for (at, c) in text.char_indices() {
        let after = at + c.len_utf8();
        // An apostrophe within a word neither opens nor closes.
        let ends_word = || !text[after..].starts_with(char::is_alphanumeric);
        match (open, c) {
            (Some((start, close)), _) if c == close && (c != '\'' || ends_word()) => {
                found.extend((at - start <= LONGEST_QUOTE_BYTES).then_some(&text[start..at]));
                open = None;
            }
            (None, '"') => open = Some((after, '"')),
            (None, '“') => open = Some((after, '”')),
            (None, '「') => open = Some((after, '」')),
            (None, '\'') if !previous.is_alphanumeric() => open = Some((after, '\'')),
            _ => {}
        }
        previous = c;
    }
    found
}

/// The other skills that `text` names. A one-word name counts only where it is marked as a name.
fn named_skills(text: &str, own_name: &str, names: &Names) -> Vec<usize> {
    let in_name = |byte: &u8| byte.is_ascii_alphanumeric() || *byte == b'-';
    let mut found = Vec::new();
    let mut start = 0;
    for run in text.as_bytes().split(|byte| !in_name(byte)) {
        let before = &text.as_bytes()[..start];
        let marked = || ["`", "→", "see "].iter().any(|mark| before.ends_with(mark.as_bytes()));
        if !run.is_empty() && (run.contains(&b'-') || marked()) {
            let name = &text[start..start + run.len()];
            found.extend(names.get(name).filter(|_| name != own_name));
        }
        start += run.len() + 1;
    }
    found.sort_unstable();
    found.dedup();
    found
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn skill(name: &str, description: &str, body: &str) -> Skill {
        Skill {
            name: name.into(),
            description: description.into(),
            body: body.into(),
            ..Skill::default()
        }
    }

    #[test]
    fn a_card_leaves_out_exclusions_and_a_redundant_name() {
        let merge = skill("merge-pdf", "Merge PDF files. Do not use for spreadsheets.", "");
        assert_eq!(card(&merge), "Please merge PDF files.");
        assert_eq!(
            card(&skill("qpdf-tool", "PDF を結合する。", "")),
            "Please PDF を結合する. (qpdf tool)"
        );
    }

    #[test]
    fn a_referral_counts_against_its_author_and_for_its_target() {
        let pdf =
            skill("pdf", "Use on 'join files'. For tables, see excel.", "# When not to use\nScans");
        let analysis = Analysis::of(&pdf, &[("excel", 0), ("pdf", 1)].into_iter().collect());
        let own = [
            (Part::Name, "pdf"),
            (Part::Description, "Use on 'join files'."),
            (Part::Quote, "join files"),
            (Part::Exclusion, "For tables, see excel."),
            (Part::Exclusion, "# When not to use"),
            (Part::Exclusion, "Scans"),
        ];
        assert_eq!(analysis.own, own);
        assert_eq!(analysis.given, [(0, (Part::Referral, "For tables, see excel."))]);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn no_word_of_a_description_is_lost(
            text in "(not for |Do not use|は対象外|が、|[a-zA-Z'\"「」İé()。.;`→ \n-]){0,40}"
        ) {
            let skill = skill("a", &text, "");
            let analysis = Analysis::of(&skill, &Names::default());
            let kept = analysis.own.iter().filter(|(part, _)| matches!(part, Part::Description | Part::Exclusion));
            let letters = |text: &str| text.chars().filter(|c| c.is_alphabetic()).count();
            prop_assert_eq!(kept.map(|(_, text)| letters(text)).sum::<usize>(), letters(&text));
        }
    }
}
