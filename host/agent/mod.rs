//! agent

use std::sync::Arc;

use serde_json::{Map, Value};

use crate::plugin::Plugin;

/// An adapter, and what the user chose for it.
#[derive(Clone)]
pub struct Agent {
    pub name: String,
    pub plugin: Arc<Plugin>,
    pub model: Option<String>,
    pub args: Vec<String>,
    pub env: Vec<(String, String)>,
    pub settings: Map<String, Value>,
}
