//! The Anthropic Messages protocol.

use std::collections::BTreeMap;

use serde_json::{Map, Value, json};

use super::Endpoint;
use super::message::{
    Decoder, Message, Prompt, Reply, Stop, ToolCall, ToolResult, ToolSpec, Usage, items_of,
    text_of, tool_input,
};

pub(super) const VERSION: &str = "2026-10-21";

/// The request body. It has no sampling, thinking or tool-choice settings: models refuse them.
pub(super) fn body(endpoint: &Endpoint, prompt: &Prompt) -> Value {
    let mut system: Vec<Value> = prompt.system.iter().map(|part| text_block(part)).collect();
    let mut messages: Vec<Value> = prompt.messages.iter().map(|m| message(m)).collect();
    cache_through(system.last_mut());
    if prompt.continues && messages.len() > 1 {
        cache_through(messages.last_mut().and_then(|m| m["content"].as_array_mut()?.last_mut()));
    }
    let mut body = json!({
        "model": endpoint.model,
        "max_tokens": prompt.max_tokens.unwrap_or(endpoint.max_tokens),
        "stream": true,
    });
    if !system.is_empty() {
        body["system"] = system.into();
    }
    body["messages"] = messages.into();
    if !prompt.tools.is_empty() {
        body["tools"] = prompt.tools.iter().map(tool).collect();
    }
    body
}

fn cache_through(block: Option<&mut Value>) {
    if let Some(block) = block.filter(|b| b["type"] == "text" || b["type"] == "tool_result") {
        block["cache_control"] = json!({"type": "ephemeral"});
    }
}

fn text_block(text: &str) -> Value {
    json!({"type": "text", "text": text})
}

fn tool(tool: &ToolSpec) -> Value {
    json!({"name": tool.name, "description": tool.description, "input_schema": tool.schema})
}

fn message(message: &Message) -> Value {
    let result = |ToolResult { id, content, is_error }: &ToolResult| json!({"type": "tool_result", "tool_use_id": id, "content": content, "is_error": is_error});
    let (role, content) = match message {
        Message::User(text) => ("user", vec![text_block(text)]),
        Message::Results(results) => ("user", results.iter().map(result).collect()),
        Message::Assistant(reply) if reply.blocks.is_empty() => {
            ("assistant", vec![text_block(&reply.text)])
        }
        Message::Assistant(reply) => ("assistant", reply.blocks.clone()),
    };
    json!({"role": role, "content": content})
}

/// A content block while its parts arrive.
#[derive(Default)]
struct Block {
    fields: Map<String, Value>,
    input: String,
}

impl Block {
    fn append(&mut self, field: &str, more: &str) {
        match self.fields.get_mut(field) {
            Some(Value::String(text)) => text.push_str(more),
            _ => drop(self.fields.insert(field.to_owned(), more.into())),
        }
    }
}

#[derive(Default)]
pub(super) struct Events {
    blocks: BTreeMap<u64, Block>,
    usage: Map<String, Value>,
    stop: Option<Stop>,
}

impl Events {
    fn start_block(&mut self, index: u64, block: &Value) -> String {
        let fields = block.as_object().cloned().unwrap_or_default();
        self.blocks.insert(index, Block { fields, input: String::new() });
        if block["type"] == "text" { text_of(&block["text"]).to_owned() } else { String::new() }
    }

    fn extend_block(&mut self, index: u64, delta: &Value) -> String {
        let block = self.blocks.entry(index).or_default();
        match text_of(&delta["type"]) {
            "text_delta" => {
                block.fields.entry("type").or_insert_with(|| "text".into());
                block.append("text", text_of(&delta["text"]));
                return text_of(&delta["text"]).to_owned();
            }
            "thinking_delta" => block.append("thinking", text_of(&delta["thinking"])),
            "signature_delta" => block.append("signature", text_of(&delta["signature"])),
            "input_json_delta" => block.input.push_str(text_of(&delta["partial_json"])),
            _ => {}
        }
        String::new()
    }

    /// Counts are cumulative, so a later one replaces an earlier one.
    fn count(&mut self, usage: &Value) {
        let counts = usage.as_object().into_iter().flatten().filter(|(_, count)| count.is_u64());
        self.usage.extend(counts.map(|(name, count)| (name.clone(), count.clone())));
    }

    fn stop_for(&mut self, reason: &Value) {
        let stop = reason.as_str().map(|reason| match reason {
            "max_tokens" | "model_context_window_exceeded" => Stop::CutOff,
            "refusal" | "schema_enforcement_failed" => Stop::Refused,
            "pause_turn" => Stop::Paused,
            _ => Stop::Done,
        });
        self.stop = stop.or(self.stop);
    }
}

impl Decoder for Events {
    fn feed(&mut self, event: &Value) -> String {
        let index = event["index"].as_u64().unwrap_or(0);
        match text_of(&event["type"]) {
            "content_block_start" => return self.start_block(index, &event["content_block"]),
            "content_block_delta" => return self.extend_block(index, &event["delta"]),
            "message_start" => self.count(&event["message"]["usage"]),
            "message_delta" => {
                self.count(&event["usage"]);
                self.stop_for(&event["delta"]["stop_reason"]);
            }
            "message_stop" => self.stop = self.stop.or(Some(Stop::Done)),
            "message" => {
                self.count(&event["usage"]);
                self.stop_for(&event["stop_reason"]);
                let blocks = (0..).zip(items_of(&event["content"]));
                return blocks.map(|(index, block)| self.start_block(index, block)).collect();
            }
            _ => {}
        }
        String::new()
    }

    fn finish(self: Box<Self>, _saw_end_marker: bool) -> Option<Reply> {
        let count = |name| self.usage.get(name).and_then(Value::as_u64).unwrap_or(0);
        let inputs = ["input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens"];
        let usage = Usage {
            input_tokens: inputs.map(count).into_iter().fold(0, u64::saturating_add),
            cached_tokens: count("cache_read_input_tokens"),
            output_tokens: count("output_tokens"),
        };
        let mut reply = Reply { stop: self.stop?, usage, ..Reply::default() };
        for Block { fields, input } in self.blocks.into_values() {
            let mut block = Value::Object(fields);
            match text_of(&block["type"]) {
                "tool_use" => {
                    if !input.is_empty() || !block["input"].is_object() {
                        block["input"] = tool_input(&input);
                    }
                    reply.calls.push(ToolCall {
                        id: text_of(&block["id"]).to_owned(),
                        name: text_of(&block["name"]).to_owned(),
                        input: block["input"].clone(),
                    });
                }
                // The server sends blank text blocks, but refuses to take them back.
                "text" if text_of(&block["text"]).trim().is_empty() => continue,
                "" => continue,
                _ => {}
            }
            reply.blocks.push(block);
        }
        Some(reply)
    }
}
