//! plugin

pub fn serve_if_helper() {}
