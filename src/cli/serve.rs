//! `skillroute serve`

use std::io;
use std::net::{Ipv4Addr, SocketAddr, ToSocketAddrs};
use std::process::ExitCode;

use skillroute::Router;
use skillroute::serve::http::{Access, Server};
use skillroute::serve::{DEFAULT_QUEUE, Reload, Service};

use super::common::{Audience, Common, Settings, StrategyName, counted, mention};
use super::output;

#[derive(clap::Args)]
pub struct Args {
    /// HOST:PORT, or a port on loopback; port 0 takes a free one
    #[arg(long, value_name = "ADDR", env = "SKILLROUTE_LISTEN")]
    #[arg(default_value = "127.0.0.1:7380", value_parser = address)]
    listen: SocketAddr,
    /// The bearer token that callers must send; needed on any address but loopback
    #[arg(long, env = "SKILLROUTE_TOKEN", hide_env_values = true)]
    token: Option<String>,
    /// A name by which callers reach the server, as through a proxy; repeatable
    #[arg(long, value_name = "NAME")]
    allow_host: Vec<String>,
    /// How many requests may wait or run at once; more are answered 429
    #[arg(long, value_name = "N", default_value_t = DEFAULT_QUEUE)]
    #[arg(value_parser = clap::value_parser!(u16).range(1..))]
    queue: u16,
}

fn address(text: &str) -> io::Result<SocketAddr> {
    if let Ok(port) = text.strip_prefix(':').unwrap_or(text).parse() {
        return Ok((Ipv4Addr::LOCALHOST, port).into());
    }
    let ipv4_first = text.to_socket_addrs()?.min_by_key(SocketAddr::is_ipv6);
    ipv4_first.ok_or_else(|| io::Error::other("the name has no address"))
}

pub fn run(args: Args, common: &Common) -> anyhow::Result<ExitCode> {
    let settings = without_llm(common.settings(Audience::Model)?);
    let server = Server::bind(args.listen, Access { token: args.token, hosts: args.allow_host })?;
    let service = start_service(settings.router()?, args.queue)?;
    server.run(service, |address| output::note(format_args!("listening on http://{address}")))?;
    Ok(ExitCode::SUCCESS)
}

/// Follows the router's library, and mentions each reload on stderr.
pub fn start_service(router: Router, queue: u16) -> anyhow::Result<Service> {
    Ok(Service::start(router, queue, |reload| match reload {
        Reload::Done(router) => {
            output::note(format_args!("reloaded {}", counted(router.skills().len(), "skill")));
            mention(&router.problems()).into_iter().for_each(output::note);
        }
        Reload::Failed(cause) => output::note(format_args!("keeping the last library: {cause}")),
    })?)
}

/// A config file may name an LLM strategy for `ask`; agents and services get the default one.
pub fn without_llm(mut settings: Settings) -> Settings {
    if settings.strategy.uses_llm() {
        output::note("hook, mcp and serve call no LLM; using the hybrid strategy");
        settings.strategy = StrategyName::Hybrid;
        settings.options.strategy = settings.strategy.local();
    }
    settings
}
