//! `skillroute index`

use std::process::ExitCode;

use anyhow::ensure;
use serde_json::json;
use skillroute::Router;

use super::common::{Audience, Common, counted};
use super::output;

#[derive(clap::Args)]
pub struct Args {}

pub fn run(_args: Args, common: &Common) -> anyhow::Result<ExitCode> {
    let settings = common.settings(Audience::User)?;
    ensure!(
        !settings.options.is_frozen(),
        "--index without --skills names a frozen snapshot; name the library with --skills too"
    );
    let router = Router::index(&settings.options)?;
    settings.tell_about(&router)?;
    let (skills, refresh) = (router.skills().len(), router.last_refresh());
    let path = refresh.path.clone().unwrap_or_default().display().to_string();
    if settings.json {
        let model = router.encoder().map(|encoder| encoder.identity());
        output::json(
            &json!({"skills": skills, "rebuilt": refresh.rebuilt, "embedded": refresh.embedded, "model": model, "path": path}),
        )?;
    } else {
        let work = if refresh.rebuilt {
            format!("{} embedded", refresh.embedded)
        } else {
            "up to date".into()
        };
        output::text(&format!("{}, {work}: {path}\n", counted(skills, "skill")))?;
    }
    Ok(ExitCode::SUCCESS)
}
