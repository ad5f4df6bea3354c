//! process

pub fn serve_if_helper() {}
