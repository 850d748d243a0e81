//! Sends a prompt, tries again where that can help, and streams the reply.

use std::io::{BufRead, BufReader, Read};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use reqwest::header::{HeaderMap, HeaderValue};
use serde_json::{Map, Value, json};

use super::error::explanation;
use super::message::Decoder;
use super::secrets::HIDDEN;
use super::transport::{self, Response, read_failure};
use super::{
    Endpoint, Error, Interrupt, Message, Prompt, Provider, Rejection, Reply, anthropic, openai,
    retry, sse,
};

/// What happens during a call.
#[derive(Debug)]
pub enum Event<'a> {
    /// More of the answer.
    Text(&'a str),
    /// The call failed, and is tried again after a wait.
    Retrying(&'a Error, Duration),
    /// The server has no tool support, so this call and later ones go without tools.
    ToolsUnsupported,
}

/// Calls one [`Endpoint`]. Clones share their connections and their [`Interrupt`].
#[derive(Clone, Debug)]
pub struct Client {
    endpoint: Endpoint,
    /// Made on first use, because loading the trust store takes longer than routing.
    http: Arc<OnceLock<reqwest::Result<reqwest::blocking::Client>>>,
    lacks_tools: Arc<AtomicBool>,
    interrupt: Interrupt,
    longest_wait: Duration,
}

impl Client {
    /// A client that has not connected yet.
    pub fn new(endpoint: Endpoint) -> Self {
        let longest_wait = match endpoint.provider {
            Provider::Anthropic => Duration::MAX,
            Provider::OpenAi => Duration::from_secs(120),
        };
        Self {
            endpoint,
            http: Arc::default(),
            lacks_tools: Arc::default(),
            interrupt: Interrupt::default(),
            longest_wait,
        }
    }

    /// The same client, giving up on any wait over `limit`, unless the user set a time-out.
    pub fn impatient(mut self, limit: Duration) -> Self {
        self.longest_wait = *self.endpoint.timeout.get_or_insert(limit);
        self
    }

    /// Where calls go.
    pub fn endpoint(&self) -> &Endpoint {
        &self.endpoint
    }

    /// Stops this client's calls.
    pub fn interrupt(&self) -> &Interrupt {
        &self.interrupt
    }

    /// The request that [`call`](Self::call) would send, with its credentials hidden.
    pub fn preview(&self, prompt: &Prompt) -> Value {
        let shown = |value: &HeaderValue| {
            value.to_str().ok().filter(|_| !value.is_sensitive()).unwrap_or(HIDDEN).into()
        };
        let headers = self.endpoint.headers.iter().map(|(name, v)| (name.to_string(), shown(v)));
        json!({
            "method": "POST",
            "url": self.endpoint.address(),
            "headers": headers.collect::<Map<_, _>>(),
            "body": self.body(prompt),
        })
    }

    /// Sends `prompt`, and tells `watch` of the reply's text as it comes.
    pub fn call(&self, prompt: &Prompt, watch: &mut dyn FnMut(Event)) -> Result<Reply, Error> {
        self.endpoint.require_key()?;
        let mut prompt = prompt.clone();
        if self.lacks_tools.load(Ordering::Relaxed) {
            prompt.tools.clear();
        }
        let has_used_tools = prompt.messages.iter().any(|m| matches!(m, Message::Results(_)));
        let mut retries = 0;
        loop {
            let (error, headers) = match self.send(&prompt) {
                Ok(response) if response.status < 300 => return self.read(response, watch),
                Ok(response) => self.rejection(response),
                Err(error) => (error, HeaderMap::new()),
            };
            let objects_to_tools = matches!(&error, Error::Rejected(r) if r.is_about_tools());
            if objects_to_tools && !prompt.tools.is_empty() && !has_used_tools {
                self.lacks_tools.store(true, Ordering::Relaxed);
                prompt.tools.clear();
                watch(Event::ToolsUnsupported);
                continue;
            }
            let wait = retry::delay(&error, &headers, retries);
            let Some(wait) = wait.filter(|&wait| wait <= self.longest_wait) else {
                return Err(error);
            };
            watch(Event::Retrying(&error, wait));
            self.interrupt.sleep(wait)?;
            retries += 1;
        }
    }

    fn body(&self, prompt: &Prompt) -> Value {
        let mut body = match self.endpoint.provider {
            Provider::Anthropic => anthropic::body(&self.endpoint, prompt),
            Provider::OpenAi => openai::body(&self.endpoint, prompt),
        };
        // A pasted log or a file that was read may hold another provider's key.
        self.endpoint.secrets.hide_in(&mut body);
        body
    }

    fn send(&self, prompt: &Prompt) -> Result<Response, Error> {
        let endpoint = &self.endpoint;
        let http = self.http.get_or_init(|| transport::http_client(endpoint));
        let http = http.as_ref().map_err(|error| transport::unreachable(endpoint, error))?;
        let request = http.post(endpoint.url.clone()).headers(endpoint.headers.clone());
        transport::send(request.body(self.body(prompt).to_string()), endpoint, &self.interrupt)
    }

    fn rejection(&self, mut response: Response) -> (Error, HeaderMap) {
        let mut body = Vec::new();
        // The status says enough if the body does not arrive.
        let _ = response.by_ref().take(64 << 10).read_to_end(&mut body);
        (Error::Rejected(Rejection::new(&self.endpoint, response.status, &body)), response.headers)
    }

    fn read(&self, response: Response, watch: &mut dyn FnMut(Event)) -> Result<Reply, Error> {
        let secrets = &self.endpoint.secrets;
        let (mut text, mut pending) = (String::new(), String::new());
        let mut show = |more: String| {
            if !more.is_empty() {
                watch(Event::Text(&more));
                text += &more;
            }
        };
        let reply = self.decode(BufReader::new(response), &mut |more| {
            pending += more;
            show(secrets.release(&mut pending));
        });
        show(pending);
        let mut reply = Reply { text, ..reply? };
        reply.calls.iter_mut().for_each(|call| secrets.hide_in(&mut call.input));
        Ok(reply)
    }

    fn decode(&self, mut body: impl BufRead, emit: &mut dyn FnMut(&str)) -> Result<Reply, Error> {
        let mut decoder: Box<dyn Decoder> = match self.endpoint.provider {
            Provider::Anthropic => Box::<anthropic::Events>::default(),
            Provider::OpenAi => Box::<openai::Chunks>::default(),
        };
        let malformed = || Error::Malformed { address: self.endpoint.address() };
        let mut feed = |data: &[u8]| {
            let event: Value = serde_json::from_slice(data)
                .map_err(|error| if error.is_eof() { Error::Dropped } else { malformed() })?;
            if let Some(message) = explanation(&event) {
                return Err(Error::MidStream(self.endpoint.quote(&message)));
            }
            emit(&decoder.feed(&event));
            Ok(event["type"] == "message_stop")
        };
        // Some gateways ignore `stream` and send the reply whole; a wrong address sends a page.
        if matches!(body.fill_buf().map_err(read_failure)?.first(), Some(b'{' | b'<')) {
            let mut whole = Vec::new();
            body.read_to_end(&mut whole).map_err(read_failure)?;
            feed(&whole)?;
            return decoder.finish(false).ok_or_else(malformed);
        }
        let mut ended = false;
        while !ended && let Some(data) = sse::next_data(&mut body).map_err(read_failure)? {
            ended = match data.trim_ascii() {
                b"" => false,
                b"[DONE]" => true,
                data => feed(data)?,
            };
        }
        decoder.finish(ended).ok_or(Error::Dropped)
    }
}
