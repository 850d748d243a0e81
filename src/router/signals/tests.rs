//! The postings and the branch-free scan, against counting words in the skills' text.

use proptest::collection::vec;
use proptest::prelude::*;

use super::matches::Matcher;
use super::query::Query;
use super::rarity::RarityTable;
use crate::index::parts::Part;
use crate::index::terms::saturated;
use crate::index::{Index, Material};
use crate::skill::Skill;
use crate::words::words;

const TEXT: &str = "((merge|split|files|file|the|query|障害調査|調査) ){0,12}";

proptest! {
    #![proptest_config(ProptestConfig { cases: 64, rng_seed: proptest::test_runner::RngSeed::Fixed(1), ..Default::default() })]

    #[test]
    fn search_agrees_with_reading_every_skill(texts in vec((TEXT, TEXT), 1..8), request in TEXT) {
        let skill = |(at, (description, code)): (usize, &(String, String))| Skill {
            name: format!("s{at}"),
            description: description.clone(),
            body: format!("```\n{code}\n```"),
            ..Skill::default()
        };
        let skills: Vec<Skill> = texts.iter().enumerate().map(skill).collect();
        let (known, progress) = (&Default::default(), &Default::default());
        let material = Material { skills: &skills, cases: &[], encoder: None, known, progress, earlier: None };
        let index = Index::in_memory(&material).unwrap();
        let query = Query::new(&request, &index, &RarityTable::SHIPPED);
        let found = query.search(&index, usize::MAX);

        let mut matcher = Matcher::default();
        for (at, (description, code)) in texts.iter().enumerate() {
            let matches = matcher.run(&query, &index, at);
            let mut score = 0.0;
            for (term, counts) in query.terms.iter().zip(&matches.counts) {
                let count = |text| words(text).iter().filter(|word| word.term == words(term.text)[0].term).count() as u16;
                prop_assert_eq!(counts[Part::Description as usize], count(description));
                prop_assert_eq!(counts[Part::Code as usize], count(code));
                score += term.weight * saturated(matches.extent.frequency(counts));
            }
            let searched = found.iter().find(|found| found.0 == at).map_or(0.0, |found| found.1);
            prop_assert!((searched - score).abs() < 1e-5);
        }
    }
}
