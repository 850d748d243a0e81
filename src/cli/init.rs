//! `skillroute init`

use std::path::PathBuf;
use std::process::ExitCode;

use skillroute::library::{Sources, starter, user_library};

use super::common::{Common, counted};
use super::output;

#[derive(clap::Args)]
pub struct Args {
    /// Where to write the skills
    #[arg(value_name = "DIR", default_value = "skills")]
    folder: PathBuf,
    /// Write them into your own library, which every project sees
    #[arg(long, conflicts_with = "folder")]
    user: bool,
}

pub fn run(args: Args, common: &Common) -> anyhow::Result<ExitCode> {
    let json = common.wants_json()?;
    let folder = if args.user { user_library()? } else { args.folder };
    let outcome = starter::write(&folder)?;
    if json {
        output::json(&outcome)?;
        return Ok(ExitCode::SUCCESS);
    }
    let mut text =
        format!("wrote {} to {}", counted(outcome.written.len(), "skill"), folder.display());
    if !outcome.kept.is_empty() {
        text += &format!(", and left alone the {} already there", outcome.kept.len());
    }
    let sources = Sources::discover(".".as_ref(), &[])?;
    let real = folder.canonicalize()?;
    let option = if sources.folders().contains(&&*real) {
        String::new()
    } else {
        format!(" --skills {}", shlex::try_quote(&folder.to_string_lossy())?)
    };
    text += &format!("\ntry: skillroute route{option} \"draft the release notes\"\n");
    if sources.withheld().folders().contains(&&*real) {
        text +=
            "before `ask`, `chat`, `hook`, `mcp` or `serve` can use them, run: skillroute trust\n";
    }
    output::text(&text)?;
    Ok(ExitCode::SUCCESS)
}
