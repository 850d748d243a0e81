//! Keeps keys out of everything that is shown, stored or sent as text.

use std::borrow::Cow;
use std::fmt;

use serde_json::Value;

/// What stands where a key was.
pub(super) const HIDDEN: &str = "[redacted]";

/// Local servers take any word as a key, and hiding `ollama` or `anything` would garble prose.
const SHORTEST_REAL_KEY: usize = 12;

/// The keys of every provider, in use or not.
#[derive(Clone, Default)]
pub struct Secrets(Vec<String>);

impl Secrets {
    pub(super) fn new(keys: impl IntoIterator<Item = String>) -> Self {
        let mut keys: Vec<_> = keys.into_iter().filter(|k| k.len() >= SHORTEST_REAL_KEY).collect();
        keys.sort_by_key(|key| std::cmp::Reverse(key.len()));
        Self(keys)
    }

    /// Whether `text` holds a key.
    pub fn appear_in(&self, text: &str) -> bool {
        self.0.iter().any(|key| text.contains(key))
    }

    /// `text` with every key replaced.
    pub fn hide<'a>(&self, text: &'a str) -> Cow<'a, str> {
        self.0.iter().fold(text.into(), |text: Cow<str>, key| {
            if text.contains(key) { text.replace(key, HIDDEN).into() } else { text }
        })
    }

    /// Replaces every key in the strings of `value`.
    pub fn hide_in(&self, value: &mut Value) {
        match value {
            Value::String(text) if self.appear_in(text) => *text = self.hide(text).into_owned(),
            Value::Array(items) => items.iter_mut().for_each(|item| self.hide_in(item)),
            Value::Object(fields) => fields.values_mut().for_each(|field| self.hide_in(field)),
            _ => {}
        }
    }

    /// Takes from streamed text what is safe to show, leaving any end that may begin a key.
    pub(super) fn release(&self, pending: &mut String) -> String {
        let mut safe = self.hide(pending).into_owned();
        let begins_key = |at: &usize| self.0.iter().any(|key| key.starts_with(&safe[*at..]));
        let held = safe.char_indices().map(|(at, _)| at).find(begins_key).unwrap_or(safe.len());
        *pending = safe.split_off(held);
        safe
    }
}

impl fmt::Debug for Secrets {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(HIDDEN)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_key_is_hidden_wherever_the_stream_splits_it() {
        let secrets = Secrets::new(["sk-0123456789".to_owned(), "ollama".to_owned()]);
        let text = "ollama asks sk-0123456789, then sk-01";
        for at in 0..text.len() {
            let (mut pending, mut shown) = (String::new(), String::new());
            for part in [&text[..at], &text[at..]] {
                pending += part;
                shown += &secrets.release(&mut pending);
            }
            assert_eq!(shown + &pending, "ollama asks [redacted], then sk-01");
        }
    }
}
