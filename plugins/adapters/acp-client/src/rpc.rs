//! Writing JSON-RPC 2.0, one message a line.

use ralph_adapter_common::{Json, Value};
use ralph_plugin_sdk::dialogue;
use serde_json::json;

const METHOD_NOT_FOUND: i64 = -32601;

pub fn request(id: u64, method: &str, params: Value) {
    let message = json!({ "jsonrpc": "2.0", "id": id, "method": method, "params": params });
    dialogue::send(&message.to_string());
}

pub fn answer(id: &Value, result: Value) {
    dialogue::send(&json!({ "jsonrpc": "2.0", "id": id, "result": result }).to_string());
}

pub fn refuse(id: &Value) {
    let error = json!({ "code": METHOD_NOT_FOUND, "message": "Method not found" });
    dialogue::send(&json!({ "jsonrpc": "2.0", "id": id, "error": error }).to_string());
}

/// Has ralph send this notification when it wants the agent to stop.
pub fn notify_on_stop(method: &str, params: Value) {
    dialogue::on_stop(&json!({ "jsonrpc": "2.0", "method": method, "params": params }).to_string());
}

/// An error's message, with its data, which is often where the cause is.
pub fn describe(error: &Value) -> String {
    let message = error["message"].text();
    let data = &error["data"];
    match data.as_str().or(data["details"].as_str()) {
        Some(details) => format!("{message}: {details}"),
        None if data.items().next().is_some() => format!("{message}\n{data}"),
        None => message.into(),
    }
}
