//! The skills that are in the prompt.

use crate::Skill;
use crate::llm::estimate_tokens;

/// A skill and the text that puts it in the prompt.
#[derive(Debug)]
pub(super) struct Active {
    pub skill: Skill,
    pub text: String,
    /// Which of the conversation's choices last included it, counted from 1.
    chosen_at: usize,
}

/// Each skill once, in the order of entry, so that the prompt's prefix stays cached.
#[derive(Debug, Default)]
pub(super) struct ActiveSkills {
    skills: Vec<Active>,
    choices: usize,
}

impl ActiveSkills {
    pub fn all(&self) -> impl Iterator<Item = &Active> {
        self.skills.iter()
    }

    /// The skills of the latest turn that chose any.
    pub fn current(&self) -> impl Iterator<Item = &Skill> {
        self.all().filter(|active| active.chosen_at == self.choices).map(|active| &active.skill)
    }

    pub fn tokens(&self) -> usize {
        self.all().map(|active| estimate_tokens(&active.text)).sum()
    }

    /// Admits one turn's skills, best first, and names those that did not fit in `budget` tokens.
    ///
    /// The first always goes in whole: half a recipe is worse than a long prompt.
    pub fn admit(&mut self, chosen: Vec<(Skill, String)>, budget: usize) -> Vec<String> {
        if chosen.is_empty() {
            return Vec::new();
        }
        self.choices += 1;
        let (mut used, mut left_out) = (0, Vec::new());
        for (skill, text) in chosen {
            let tokens = estimate_tokens(&text);
            if used > 0 && used + tokens > budget {
                left_out.push(skill.name);
                continue;
            }
            used += tokens;
            let active = Active { skill, text, chosen_at: self.choices };
            match self.skills.iter_mut().find(|old| old.skill.name == active.skill.name) {
                Some(old) => *old = active,
                None => self.skills.push(active),
            }
        }
        // The previous choice stays in any case, for a follow-up that happened to fire a skill.
        while self.tokens() > budget
            && let Some(oldest) = (0..self.skills.len()).min_by_key(|&i| self.skills[i].chosen_at)
            && self.skills[oldest].chosen_at + 1 < self.choices
        {
            left_out.push(self.skills.remove(oldest).skill.name);
        }
        left_out
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_budget_keeps_the_first_choice_and_the_recent_ones() {
        let mut active = ActiveSkills::default();
        let mut admit = |skills: &[(&str, usize)]| {
            let skill = |name: &str| Skill { name: name.into(), ..Skill::default() };
            let chosen = skills.iter().map(|&(name, tokens)| (skill(name), "word".repeat(tokens)));
            let left_out = active.admit(chosen.collect(), 10).concat();
            (active.all().map(|active| &*active.skill.name).collect::<String>(), left_out)
        };
        assert_eq!(admit(&[("a", 6), ("b", 6), ("c", 4)]), ("ac".into(), "b".into()));
        assert_eq!(admit(&[]), ("ac".into(), "".into()));
        assert_eq!(admit(&[("a", 6)]), ("ac".into(), "".into()));
        assert_eq!(admit(&[("d", 20)]), ("ad".into(), "c".into()));
    }
}
