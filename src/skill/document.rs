//! Finds the front matter and the body in a skill's text.

use std::ops::Range;

use super::spec::same_key;
use super::{Finding, Rule, loose};

pub(super) const MAX_FRONT_MATTER_BYTES: usize = 256 << 10;
/// Further down than this many lines of prose, `---` is only a horizontal rule.
const MAX_PROSE_LINES_ABOVE: usize = 10;
const MAX_PARAGRAPH_CHARS: usize = 1024;

/// Where the parts of a file lie.
pub(super) struct Layout {
    /// What stands between the two `---` lines.
    pub front_matter: Range<usize>,
    /// The line of the opening `---`.
    pub opening_line: usize,
    body_start: usize,
    /// The end of what stands above the front matter, if that is more than headings and comments.
    prose_above: Option<usize>,
}

/// The layout of `text`, or `None` if it has no front matter.
pub(super) fn layout(text: &str) -> Result<Option<Layout>, Finding> {
    let mut markup = Markup::default();
    let blank_above = text.len() - text.trim_start().len();
    let mut prose_lines = 0;
    let mut end = 0;
    for (line, number) in text.split_inclusive('\n').zip(1..) {
        let start = end;
        end += line.len();
        let first = start <= blank_above;
        // Chat tools wrap a whole file in a code fence.
        if (first && line.starts_with("```")) || markup.hides(line) {
            continue;
        }
        if is_fence(line.trim()) {
            let indent = line.len() - line.trim_start().len();
            let closing = closing_fence(&text[end..], indent);
            let inside = &text[end..closing.as_ref().map_or(text.len(), |fence| end + fence.start)];
            if first || names_a_skill(inside) {
                let closing = closing.ok_or_else(|| unclosed(number))?;
                if inside.len() > MAX_FRONT_MATTER_BYTES {
                    let message = format!(
                        "the front matter is over the limit of {} KiB; move the bulk into the body",
                        MAX_FRONT_MATTER_BYTES >> 10
                    );
                    return Err(Finding::new(Rule::Limit, number, message));
                }
                return Ok(Some(Layout {
                    front_matter: end..end + closing.start,
                    opening_line: number,
                    body_start: end + closing.end,
                    prose_above: (prose_lines > 0).then_some(start),
                }));
            }
        }
        prose_lines += usize::from(!line.trim().is_empty() && !line.starts_with('#'));
        if prose_lines > MAX_PROSE_LINES_ABOVE {
            break;
        }
    }
    let head = text.split("\n\n").next().unwrap_or("");
    if head.starts_with("+++\n") {
        let message = "the front matter is TOML; write it as YAML, between --- lines";
        return Err(Finding::new(Rule::FrontMatter, 1, message));
    }
    if names_a_skill(head.trim_start_matches(['-', '–', '—', ' '])) {
        let message =
            "the front matter has no opening ---; put it on a line of its own above the fields";
        return Err(Finding::new(Rule::FrontMatter, 1, message));
    }
    Ok(None)
}

/// Cuts `text` down to its body, and gives the line on which that starts.
pub(super) fn into_body(mut text: String, layout: Option<&Layout>) -> (String, usize) {
    let (kept, after) =
        layout.map_or((0, 0), |layout| (layout.prose_above.unwrap_or(0), layout.body_start));
    let blank = &text[after..text.len() - text[after..].trim_start().len()];
    let start = after + blank.rfind('\n').map_or(0, |at| at + 1);
    let line = 1 + memchr::memchr_iter(b'\n', &text.as_bytes()[..start]).count();
    text.replace_range(kept..start, "");
    text.truncate(text.trim_end().len());
    (text, line)
}

pub(super) fn unclosed(opening_line: usize) -> Finding {
    let message = "the front matter has no closing ---; add that line after the last field";
    Finding::new(Rule::FrontMatter, opening_line, message)
}

fn is_fence(line: &str) -> bool {
    let rest = line.trim_start_matches('-');
    line.starts_with("---") && (rest.is_empty() || rest.starts_with(" #"))
}

fn closing_fence(text: &str, max_indent: usize) -> Option<Range<usize>> {
    let mut end = 0;
    text.split_inclusive('\n').find_map(|line| {
        end += line.len();
        let fence = line.trim();
        let closes = (is_fence(fence) || fence == "...")
            && line.len() - line.trim_start().len() <= max_indent;
        closes.then(|| end - line.len()..end)
    })
}

/// Whether `text` opens with fields, a name or a description among them.
fn names_a_skill(text: &str) -> bool {
    let mut lines =
        text.lines().filter(|line| !line.trim().is_empty() && !line.starts_with('#')).peekable();
    lines.peek().is_some_and(|line| loose::split_key(line).is_some())
        && lines
            .filter_map(loose::split_key)
            .any(|(key, _)| same_key(key, "name") || same_key(key, "description"))
}

/// Follows HTML comments and code fences from line to line.
#[derive(Default)]
pub(crate) struct Markup {
    in_comment: bool,
    /// The character and length of the fence that is open.
    fence: Option<(char, usize)>,
}

impl Markup {
    /// Whether `line`, the next of the text, is part of a comment or a code block.
    pub fn hides(&mut self, line: &str) -> bool {
        let line = line.trim_start();
        let run = |mark: char| line.len() - line.trim_start_matches(mark).len();
        if let Some((mark, length)) = self.fence {
            self.fence.take_if(|_| run(mark) >= length && line[run(mark)..].trim().is_empty());
        } else if self.in_comment || line.starts_with("<!--") {
            self.in_comment = !line.contains("-->");
        } else {
            let opens =
                |&(mark, length): &(char, usize)| length >= 3 && !line[length..].contains(mark);
            self.fence = ['`', '~'].map(|mark| (mark, run(mark))).into_iter().find(opens);
            return self.fence.is_some();
        }
        true
    }
}

/// The first paragraph of prose, or failing that the first heading.
pub(super) fn first_paragraph(body: &str) -> Option<String> {
    let mut markup = Markup::default();
    let mut heading = None;
    let mut paragraph: Vec<&str> = Vec::new();
    for line in body.lines() {
        let line = if markup.hides(line) { "" } else { line.trim() };
        let is_underline = !line.is_empty() && line.bytes().all(|byte| byte == b'=');
        if is_underline {
            heading = heading.or(paragraph.first().copied());
            paragraph.clear();
        } else if line.starts_with(['#']) || !line.contains(char::is_alphanumeric) {
            if !paragraph.is_empty() {
                break;
            }
            heading = heading
                .or(line.strip_prefix('#').map(|title| title.trim_start_matches(['#', ' '])));
        } else {
            paragraph.push(line.trim_start_matches(['>', ' ']));
        }
    }
    let text = if paragraph.is_empty() { heading?.to_owned() } else { paragraph.join(" ") };
    Some(text.chars().take(MAX_PARAGRAPH_CHARS).collect()).filter(|text: &String| !text.is_empty())
}
