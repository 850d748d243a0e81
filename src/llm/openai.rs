//! The OpenAI-compatible Chat Completions protocol.

use serde_json::{Value, json};

use super::Endpoint;
use super::message::{
    Decoder, Message, Prompt, Reply, Stop, ToolCall, ToolResult, ToolSpec, Usage, items_of,
    text_of, tool_input,
};

pub(super) fn body(endpoint: &Endpoint, prompt: &Prompt) -> Value {
    // Many chat templates take only one system message.
    let system = (!prompt.system.is_empty())
        .then(|| json!({"role": "system", "content": prompt.system.join("\n\n")}));
    let messages = system.into_iter().chain(prompt.messages.iter().flat_map(|m| messages(m)));
    let generation = gpt_generation(&endpoint.model);
    // OpenAI's reasoning models refuse the old field, and Ollama knows only that one.
    let is_openai = endpoint.is_hosted || generation >= Some((5, 0));
    let mut body = json!({
        "model": endpoint.model,
        (if is_openai { "max_completion_tokens" } else { "max_tokens" }):
            prompt.max_tokens.unwrap_or(endpoint.max_tokens),
        "stream": true,
        "stream_options": {"include_usage": true},
        "messages": messages.collect::<Value>(),
    });
    if !prompt.tools.is_empty() {
        body["tools"] = prompt.tools.iter().map(tool).collect();
        if generation >= Some((5, 6)) {
            // On this protocol these models take function tools only without reasoning.
            body["reasoning_effort"] = "none".into();
        }
    }
    body
}

/// `(6, 1)` for `gpt-6.1-terra`, with or without a gateway's prefix.
fn gpt_generation(model: &str) -> Option<(u8, u8)> {
    let version = model.rsplit('/').next()?.strip_prefix("gpt-")?.split('-').next()?;
    let (major, minor) = version.split_once('.').unwrap_or((version, "0"));
    // Azure spells GPT-3.5 as `gpt-35`.
    Some((major.parse().ok().filter(|&major| major != 35)?, minor.parse().ok()?))
}

fn tool(ToolSpec { name, description, schema }: &ToolSpec) -> Value {
    let function = json!({"name": name, "description": description, "parameters": schema});
    json!({"type": "function", "function": function})
}

fn messages(message: &Message) -> Vec<Value> {
    let call = |ToolCall { id, name, input }: &ToolCall| {
        let function = json!({"name": name, "arguments": input.to_string()});
        json!({"id": id, "type": "function", "function": function})
    };
    let result = |ToolResult { id, content, .. }: &ToolResult| json!({"role": "tool", "tool_call_id": id, "content": content});
    match message {
        Message::User(text) => vec![json!({"role": "user", "content": text})],
        Message::Results(results) => results.iter().map(result).collect(),
        Message::Assistant(reply) => {
            let mut message = json!({"role": "assistant", "content": reply.text});
            if !reply.calls.is_empty() {
                message["tool_calls"] = reply.calls.iter().map(call).collect();
            }
            vec![message]
        }
    }
}

/// A tool call while its parts arrive.
#[derive(Default)]
struct PartialCall {
    index: Option<u64>,
    id: String,
    name: String,
    arguments: String,
}

#[derive(Default)]
pub(super) struct Chunks {
    calls: Vec<PartialCall>,
    usage: Usage,
    stop: Option<Stop>,
}

impl Chunks {
    fn extend_call(&mut self, part: &Value) {
        let (index, id) = (part["index"].as_u64(), text_of(&part["id"]));
        // Some servers give every call the same index, or none, so a new id is a new call too.
        let continued =
            |call: &PartialCall| call.index == index && (id.is_empty() || call.id == id);
        let position = self.calls.iter().rposition(continued).unwrap_or_else(|| {
            self.calls.push(PartialCall { index, id: id.to_owned(), ..PartialCall::default() });
            self.calls.len() - 1
        });
        let call = &mut self.calls[position];
        if call.name.is_empty() {
            call.name = text_of(&part["function"]["name"]).to_owned();
        }
        match &part["function"]["arguments"] {
            Value::String(more) => call.arguments.push_str(more),
            whole @ Value::Object(_) => call.arguments = whole.to_string(),
            _ => {}
        }
    }
}

impl Decoder for Chunks {
    fn feed(&mut self, chunk: &Value) -> String {
        if let usage @ Value::Object(_) = &chunk["usage"] {
            let count = |value: &Value| value.as_u64().unwrap_or(0);
            self.usage = Usage {
                input_tokens: count(&usage["prompt_tokens"]),
                cached_tokens: count(&usage["prompt_tokens_details"]["cached_tokens"]),
                output_tokens: count(&usage["completion_tokens"]),
            };
        }
        let choice = &chunk["choices"][0];
        match text_of(&choice["finish_reason"]) {
            "" => {}
            "length" => self.stop = Some(Stop::CutOff),
            "content_filter" => self.stop = Some(Stop::Refused),
            _ => self.stop = Some(Stop::Done),
        }
        let delta = choice.get("delta").unwrap_or(&choice["message"]);
        items_of(&delta["tool_calls"]).iter().for_each(|part| self.extend_call(part));
        [text_of(&delta["content"]), text_of(&delta["refusal"])].concat()
    }

    fn finish(self: Box<Self>, saw_end_marker: bool) -> Option<Reply> {
        let stop = self.stop.or(saw_end_marker.then_some(Stop::Done))?;
        let whole = |call: PartialCall| ToolCall {
            id: if call.id.is_empty() { format!("call_{}", fastrand::u32(..)) } else { call.id },
            name: call.name,
            input: tool_input(&call.arguments),
        };
        let calls = self.calls.into_iter().map(whole).collect();
        Some(Reply { calls, stop, usage: self.usage, ..Reply::default() })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_the_generation_of_gpt_models_only() {
        assert_eq!(gpt_generation("gpt-6.1-terra"), Some((6, 1)));
        assert_eq!(gpt_generation("openai/gpt-6-luna"), Some((6, 0)));
        for other in ["gpt-4o", "gpt-35-turbo", "gpt-oss:20b", "llama3"] {
            assert_eq!(gpt_generation(other), None, "{other}");
        }
    }

    #[test]
    fn joins_interleaved_calls_and_parts_those_that_share_an_index() {
        let parts = [
            json!({"index": 0, "id": "a", "function": {"name": "first", "arguments": "{\"n\""}}),
            json!({"index": 1, "id": "b", "function": {"name": "second", "arguments": {"n": 2}}}),
            json!({"index": 0, "function": {"arguments": ":1}"}}),
            json!({"index": 0, "id": "c", "function": {"name": "third", "arguments": "{oops"}}),
        ];
        let mut chunks = Box::<Chunks>::default();
        for part in parts {
            chunks.feed(&json!({"choices": [{"delta": {"tool_calls": [part]}}]}));
        }
        let calls = chunks.finish(true).unwrap().calls;
        let seen: Vec<_> =
            calls.iter().map(|call| format!("{} {}", call.name, call.input)).collect();
        assert_eq!(seen, [r#"first {"n":1}"#, r#"second {"n":2}"#, "third {}"]);
    }
}
