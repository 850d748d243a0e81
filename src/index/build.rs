//! Makes an index from a library.
//!
//! Everything but the vectors and the graph is worked out afresh each time, so an index depends on what its
//! library holds and never on the edits that led there.

use std::io;

use bytemuck::cast_slice;
use rayon::prelude::*;

use super::file::Draft;
use super::graph::{FEWEST_VECTORS, Linked};
use super::head::Trained;
use super::learned::{Example, gather};
use super::meaning::{Known, Meaning};
use super::terms::Terms;
use super::{Header, Index, Record, parts};
use crate::cases::Case;
use crate::encoder::{self, Encoder};
use crate::progress::Progress;
use crate::skill::{Problem, Skill};

/// An index before it is laid out in bytes.
pub(super) struct Built {
    text: Vec<u8>,
    records: Vec<Record>,
    problems: Vec<u8>,
    terms: Terms,
    meaning: Meaning,
    examples: Vec<Example>,
    head: Trained,
    graph: Linked,
    header: Header,
}

/// What an index is made of.
pub(crate) struct Material<'a> {
    /// Sorted by name.
    pub skills: &'a [Skill],
    pub cases: &'a [Case],
    pub encoder: Option<&'a Encoder>,
    pub known: &'a Known<'a>,
    pub progress: &'a Progress,
    /// An index of the same library and model, whose graph can be used again.
    pub earlier: Option<&'a Index>,
}

/// The graph over skills and examples, if there are enough for it to pay.
fn link(meaning: &Meaning, earlier: Option<&Index>, progress: &Progress) -> Linked {
    let rows: Vec<u32> = meaning
        .rows
        .skills
        .clone()
        .chain(meaning.rows.examples.clone())
        .map(|row| row as u32)
        .collect();
    if rows.len() < FEWEST_VECTORS {
        return Linked::default();
    }
    let carry = |old: &Index| {
        Linked::carried_over(
            old.graph()?,
            old.vector_keys(),
            old.header().churn,
            &meaning.keys,
            &rows,
        )
    };
    earlier.and_then(carry).unwrap_or_else(|| Linked::build(meaning.vectors(), &rows, progress))
}

impl Built {
    pub fn new(
        material: &Material,
        problems: &[Problem],
        header: Header,
    ) -> Result<Self, encoder::Error> {
        let &Material { skills, cases, encoder, known, progress, earlier } = material;
        let (examples, texts) = gather(skills, cases);
        let mut by_skill = vec![Vec::new(); skills.len()];
        for (example, text) in examples.iter().zip(&texts) {
            example.teaches().inspect(|&skill| by_skill[skill].push(*text));
        }
        let understand = || -> Result<_, encoder::Error> {
            let Some(encoder) = encoder else { return Ok(Default::default()) };
            let cards: Vec<String> = skills.par_iter().map(parts::card).collect();
            let meaning = Meaning::build(&cards, &texts, encoder, known, progress)?;
            Ok((Trained::new(&examples, &texts, &cards, &meaning), meaning))
        };
        let (understood, terms) = rayon::join(understand, || Terms::build(skills, &by_skill));
        let (head, meaning) = understood?;
        let graph = link(&meaning, earlier, progress);

        let mut text = Vec::new();
        let record = |skill: &Skill| {
            let triggers = skill.triggers.join("\n");
            let path = skill.path.as_os_str().as_encoded_bytes();
            let mut bounds = [text.len() as u32; 5];
            for (field, bytes) in
                [skill.name.as_bytes(), skill.description.as_bytes(), triggers.as_bytes(), path]
                    .iter()
                    .enumerate()
            {
                text.extend_from_slice(bytes);
                bounds[field + 1] = text.len() as u32;
            }
            Record { bounds, explicit_only: skill.explicit_only.into() }
        };
        let records = skills.iter().map(record).collect();
        let printable = |problem: &Problem| Problem {
            path: problem.path.display().to_string().into(),
            ..problem.clone()
        };
        let problems = serde_json::to_vec(&problems.iter().map(printable).collect::<Vec<_>>())
            .unwrap_or_default();
        let header = Header {
            dimension: meaning.dimension,
            rows: meaning.rows.clone(),
            unrelated: meaning.unrelated,
            churn: graph.churn,
            ..header
        };
        Ok(Self { text, records, problems, terms, meaning, examples, head, graph, header })
    }

    /// How many skills had to be embedded.
    pub fn embedded(&self) -> usize {
        self.meaning.embedded
    }

    pub fn draft(&self) -> io::Result<Draft<'_>> {
        let Self { terms, meaning, head, .. } = self;
        let sections = [
            &self.text,
            cast_slice(&self.records),
            &self.problems,
            cast_slice(&terms.dictionary),
            cast_slice(&terms.postings),
            cast_slice(&terms.tokens),
            cast_slice(&terms.extents),
            cast_slice(&meaning.keys),
            cast_slice(&meaning.scales),
            cast_slice(&meaning.values),
            cast_slice(&meaning.placements),
            cast_slice(&meaning.centres),
            cast_slice(&self.graph.links),
            cast_slice(&self.graph.loose),
            cast_slice(&self.examples),
            cast_slice(&head.classes),
            cast_slice(&head.vectors),
            cast_slice(&head.terms),
        ];
        Draft::new(self.header.clone(), sections)
    }
}
