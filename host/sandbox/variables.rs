//! The environment of a sandboxed command.

use std::env;
use std::ffi::OsString;

use super::proxy;
use crate::secrets;

/// They lead to programs that act for the user.
const SOCKETS: &str = "SSH_AUTH_SOCK SSH_AGENT_PID GPG_AGENT_INFO DBUS_SESSION_BUS_ADDRESS DISPLAY \
    WAYLAND_DISPLAY XAUTHORITY XDG_RUNTIME_DIR DOCKER_HOST TMUX";

pub type Changes = Vec<(OsString, Option<OsString>)>;

/// Removes those of ralph's own variables that hold a secret or lead to a socket, unless `kept`.
pub fn removals<'a>(kept: impl Iterator<Item = &'a String> + Clone) -> Changes {
    let is_kept = |name: &str| {
        let matches = |pattern: &String| {
            pattern.strip_suffix('*').map_or(pattern == name, |start| name.starts_with(start))
        };
        // This names one of git's settings, and git fails without it.
        name.starts_with("GIT_CONFIG_KEY_") || kept.clone().any(matches)
    };
    let is_removed = |(name, value): &(OsString, OsString)| {
        let name = name.to_string_lossy();
        let is_socket = SOCKETS.split_whitespace().any(|socket| socket == name);
        (is_socket || secrets::is_secret(&name, &value.to_string_lossy())) && !is_kept(&name)
    };
    env::vars_os().filter(is_removed).map(|(name, _)| (name, None)).collect()
}

pub fn for_proxy() -> Changes {
    let address = format!("http://127.0.0.1:{}", proxy::PORT);
    let values = [
        ("HTTP_PROXY", Some(&*address)),
        ("HTTPS_PROXY", Some(&*address)),
        ("ALL_PROXY", None),
        ("NO_PROXY", Some("localhost,127.0.0.1,::1")),
    ];
    let in_both_cases = |(name, value): (&str, Option<&str>)| {
        [name.to_owned(), name.to_lowercase()].map(|name| (name.into(), value.map(Into::into)))
    };
    values.into_iter().flat_map(in_both_cases).collect()
}
