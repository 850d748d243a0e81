//! Codex's switch for automatic use: `policy.allow_implicit_invocation` in `agents/openai.yaml`.

use std::path::Path;

use super::document::MAX_FRONT_MATTER_BYTES;
use super::front_matter::FrontMatter;
use super::{Finding, Rule, fields, text};

/// Where the switch lies within a skill's folder.
pub(crate) const CODEX_POLICY: [&str; 2] = ["agents", "openai.yaml"];
const SWITCH: &str = "allow_implicit_invocation";

/// Whether the skill in `folder` may fire by itself. A switch that cannot be read counts as off.
pub(super) fn allows_automatic_use(folder: &Path, findings: &mut Vec<Finding>) -> bool {
    let path = folder.join(CODEX_POLICY[0]).join(CODEX_POLICY[1]);
    !path.exists() || read_switch(&path).unwrap_or_else(|| {
        let message = format!(
            "cannot read `policy.{SWITCH}` in agents/openai.yaml, so only /name selects the skill"
        );
        findings.push(Finding::new(Rule::Misread, None, message));
        false
    })
}

fn read_switch(path: &Path) -> Option<bool> {
    let (bytes, _) = text::read_bytes(path).ok()?;
    let text = text::decode(bytes, &mut Vec::new())
        .ok()
        .filter(|text| text.len() <= MAX_FRONT_MATTER_BYTES)?;
    let mut code = text.lines().filter_map(|line| line.split('#').next());
    if !code.any(|line| line.contains(SWITCH)) {
        return Some(true);
    }
    let file = FrontMatter::parse(&text, 1, &mut Vec::new()).ok()?;
    fields::switch(fields::entry(&file.get("policy")?.value, SWITCH)?)
}
