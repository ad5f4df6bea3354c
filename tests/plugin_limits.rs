//! plugin_limits
