//! The standard blocks that show skills to a model.

use std::path::Path;

use html_escape::{encode_double_quoted_attribute, encode_quoted_attribute, encode_text};

use super::Skill;

/// More files than this would crowd out the instructions.
const MAX_RESOURCES_SHOWN: usize = 50;

impl Skill {
    /// The `<skill_content>` block that activates the skill: `body`, its folder and its resources.
    pub fn activation(&self, body: &str) -> String {
        let name = encode_double_quoted_attribute(&self.name);
        let mut block = format!("<skill_content name=\"{name}\">\n{}\n", body.trim_end());
        if let Some(folder) = self.folder() {
            block += &format!(
                "\nSkill folder: {}\nRelative paths in this skill start from that folder.\n",
                encode_text(&folder.to_string_lossy())
            );
        }
        let resources = self.resources();
        if !resources.is_empty() {
            block += "\n<skill_resources>\n";
            for file in resources.iter().take(MAX_RESOURCES_SHOWN) {
                block += &format!("<file>{}</file>\n", encode_text(file));
            }
            if resources.len() > MAX_RESOURCES_SHOWN {
                block += &format!("<!-- and {} more -->\n", resources.len() - MAX_RESOURCES_SHOWN);
            }
            block += "</skill_resources>\n";
        }
        block + "</skill_content>"
    }
}

/// The `<available_skills>` catalogue of each skill's name, description and file.
///
/// ```
/// let block = skillroute::skill::catalogue([("sum", "Adds a & b.", "/s/sum.md".as_ref())]);
/// assert!(block.contains("<description>\nAdds a &amp; b.\n</description>"));
/// ```
pub fn catalogue<'a>(skills: impl IntoIterator<Item = (&'a str, &'a str, &'a Path)>) -> String {
    let mut block = String::from("<available_skills>\n");
    for (name, description, path) in skills {
        block += &format!(
            "<skill>\n<name>\n{}\n</name>\n<description>\n{}\n</description>\n<location>\n{}\n</location>\n</skill>\n",
            encode_quoted_attribute(name),
            encode_quoted_attribute(description),
            encode_text(&path.to_string_lossy()),
        );
    }
    block + "</available_skills>"
}
