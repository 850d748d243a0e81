//! The MCP server: three tools and the skills extension, on stdio or within the [HTTP API](super::http).

mod skills;
mod tools;

use std::sync::Arc;
use std::time::Duration;
use std::{io, thread};

use rmcp::model::{
    CallToolRequestParams, CallToolResponse, GetSkillRequestParams, GetSkillResult, Implementation,
    ListSkillsResult, ListToolsResult, PaginatedRequestParams, ReadResourceRequestParams,
    ReadResourceResponse, ReadResourceResult, ServerCapabilities, ServerConfig,
};
use rmcp::service::{RequestContext, ServerInitializeError};
use rmcp::transport::streamable_http_server::session::never::NeverSessionManager;
use rmcp::transport::{StreamableHttpServerConfig, StreamableHttpService};
use rmcp::{ErrorData, RoleServer, ServerHandler, ServiceExt};
use tokio::sync::{SetOnce, oneshot};

use super::{Service, describe};
use crate::Router;

const INSTRUCTIONS: &str = "This server holds the user's library of Agent Skills: instructions \
    for particular tasks. They are not listed here. find_skill searches them for a task, and \
    load_skill gives the instructions of one.";

/// How long the handshake waits for the router. Hosts give up on a server after 10 s or more.
const HANDSHAKE_PATIENCE: Duration = Duration::from_secs(5);

/// Serves one client on stdin and stdout until it hangs up.
///
/// `open` may take long, as when it downloads the model. The client connects meanwhile,
/// and its calls wait.
pub fn serve_stdio<E: From<io::Error> + Send + 'static>(
    open: impl FnOnce() -> Result<Service, E> + Send + 'static,
) -> Result<(), E> {
    let server = Server(Arc::default());
    let (failure, failed) = oneshot::channel();
    let opening = server.clone();
    thread::Builder::new().name("open".into()).spawn(move || match open() {
        Ok(service) => drop(opening.0.set(Arc::new(service))),
        Err(error) => drop(failure.send(error)),
    })?;
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let result = runtime.block_on(async {
        tokio::select! {
            Ok(error) = failed => Err(error),
            result = converse(server) => Ok(result?),
        }
    });
    // A read of stdin cannot be cancelled.
    runtime.shutdown_background();
    result
}

async fn converse(server: Server) -> io::Result<()> {
    let _ = tokio::time::timeout(HANDSHAKE_PATIENCE, server.0.wait()).await;
    match server.serve(rmcp::transport::io::stdio_pipes()).await {
        Ok(running) => Ok(running.waiting().await.map(drop)?),
        Err(ServerInitializeError::ConnectionClosed(_)) => Ok(()),
        Err(error) => Err(io::Error::other(error)),
    }
}

/// The streamable HTTP transport. It keeps no sessions, and leaves `Host` and `Origin` to its caller.
pub(super) fn over_http(
    service: Arc<Service>,
    max_body_bytes: usize,
) -> StreamableHttpService<Server, NeverSessionManager> {
    let server = Server(Arc::new(SetOnce::new_with(Some(service))));
    let config = StreamableHttpServerConfig::default()
        .with_legacy_session_mode(false)
        .with_json_response(true)
        .with_max_request_body_bytes(max_body_bytes)
        .disable_allowed_hosts();
    StreamableHttpService::new(move || Ok(server.clone()), Arc::default(), config)
}

#[derive(Clone)]
pub(super) struct Server(Arc<SetOnce<Arc<Service>>>);

impl Server {
    async fn with_router<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Router) -> Result<T, ErrorData> + Send + 'static,
    ) -> Result<T, ErrorData> {
        let done = self.0.wait().await.with_router(work).await;
        done.map_err(|failure| ErrorData::internal_error(describe(&failure), None))?
    }
}

impl ServerHandler for Server {
    fn get_info(&self) -> ServerConfig {
        let capabilities =
            ServerCapabilities::builder().enable_tools().enable_resources().enable_skills().build();
        ServerConfig::new(capabilities)
            .with_server_info(Implementation::new("skillroute", env!("CARGO_PKG_VERSION")))
            .with_instructions(INSTRUCTIONS)
    }

    async fn list_tools(
        &self,
        _page: Option<PaginatedRequestParams>,
        _context: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        Ok(ListToolsResult::with_all_items(tools::list()))
    }

    async fn call_tool(
        &self,
        call: CallToolRequestParams,
        _context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        tools::call(self.0.wait().await, call).await.map(Into::into)
    }

    async fn list_skills(
        &self,
        _page: Option<PaginatedRequestParams>,
        _context: RequestContext<RoleServer>,
    ) -> Result<ListSkillsResult, ErrorData> {
        self.with_router(|router| Ok(ListSkillsResult::with_all_items(skills::list(router)))).await
    }

    async fn get_skill(
        &self,
        get: GetSkillRequestParams,
        _context: RequestContext<RoleServer>,
    ) -> Result<GetSkillResult, ErrorData> {
        self.with_router(move |router| skills::get(router, &get.uri).map(GetSkillResult::new)).await
    }

    async fn read_resource(
        &self,
        read: ReadResourceRequestParams,
        _context: RequestContext<RoleServer>,
    ) -> Result<ReadResourceResponse, ErrorData> {
        let contents = self.with_router(move |router| skills::read(router, &read.uri)).await?;
        Ok(ReadResourceResult::new(vec![contents]).into())
    }
}
