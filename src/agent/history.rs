//! The turns of a conversation, kept within a budget.

use crate::llm::Message;

const DROPPED_OUTPUT: &str = "[This output was dropped to save room. Call the tool again for it.]";

/// Each turn starts with the user's message. Turns go whole, so a tool call keeps its result.
#[derive(Debug, Default)]
pub(super) struct History {
    messages: Vec<Message>,
}

impl History {
    pub fn messages(&self) -> impl Iterator<Item = &Message> {
        self.messages.iter()
    }

    pub fn push(&mut self, message: Message) {
        self.messages.push(message);
    }

    /// Forgets the last request if nothing came of it, and says whether it did.
    pub fn retract_unanswered(&mut self) -> bool {
        self.messages.pop_if(|last| matches!(last, Message::User(_))).is_some()
    }

    pub fn tokens(&self) -> usize {
        self.messages().map(Message::estimated_tokens).sum()
    }

    /// Drops old turns, then the current turn's old tool output, until the rest takes at most
    /// `budget` tokens or nothing more can go. Says whether anything went.
    pub fn shrink_to(&mut self, budget: usize) -> bool {
        let before = self.tokens();
        let mut tokens = before;
        let is_request = |message: &Message| matches!(message, Message::User(_));
        while tokens > budget
            && let Some(length) = self.messages.iter().skip(1).position(is_request)
        {
            tokens -= self.messages.drain(..=length).map(|m| m.estimated_tokens()).sum::<usize>();
        }
        for message in self.messages.split_last_mut().into_iter().flat_map(|(_, older)| older) {
            let size = message.estimated_tokens();
            if let Message::Results(results) = message
                && tokens > budget
            {
                let long =
                    results.iter_mut().filter(|r| r.content.len() > 4 * DROPPED_OUTPUT.len());
                long.for_each(|result| result.content = DROPPED_OUTPUT.to_owned());
                tokens = tokens - size + message.estimated_tokens();
            }
        }
        tokens < before
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::llm::{Reply, ToolResult};

    #[test]
    fn old_turns_go_before_old_output_and_the_newest_output_stays() {
        let mut history = History::default();
        for _turn in 0..2 {
            history.push(Message::User("go".into()));
            for _step in 0..2 {
                let (id, content) = ("1".into(), "word".repeat(1000));
                history.push(Message::Assistant(Reply::saying("ok")));
                history.push(Message::Results(vec![ToolResult { id, content, is_error: false }]));
            }
        }
        assert!(!history.shrink_to(5000));
        assert!(history.shrink_to(3000));
        assert_eq!((history.messages.len(), history.tokens()), (5, 2003));
        assert!(history.shrink_to(0) && !history.shrink_to(0));
        assert_eq!(history.messages[4].estimated_tokens(), 1000);
    }
}
