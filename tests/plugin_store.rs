//! plugin_store
