//! The git remotes: where they are, and talking to them.

use std::time::Duration;

use url::Url;

use super::perform;
use crate::config;
use crate::error::Result;
use crate::git::Checkout;
use crate::plugin::contract::remote::Repository;
use crate::process::CancelToken;

pub const ORIGIN: &str = "origin";
pub const UPSTREAM: &str = "upstream";
const TIMEOUT: Duration = Duration::from_mins(10);

/// `None` if there is no such remote, or it is a local folder.
pub fn repository(checkout: &Checkout, remote: &str) -> Option<Repository> {
    parse(&checkout.run(["remote", "get-url", remote]).ok()?)
}

/// The repository that origin is a fork of.
pub fn upstream(checkout: &Checkout) -> Option<Repository> {
    let origin = repository(checkout, ORIGIN)?;
    repository(checkout, UPSTREAM).filter(|upstream| {
        upstream.host == origin.host && !upstream.path.eq_ignore_ascii_case(&origin.path)
    })
}

fn parse(address: &str) -> Option<Repository> {
    let url = if address.contains("://") {
        Url::parse(address)
    } else {
        // As in git, a slash before the first colon makes it a path.
        let (host, path) = address.split_once(':').filter(|(host, _)| !host.contains('/'))?;
        Url::parse(&format!("ssh://{host}/{path}"))
    };
    let url = url.ok()?;
    let is_web = matches!(url.scheme(), "http" | "https");
    let port = url.port().filter(|_| is_web).map(|port| format!(":{port}"));
    Some(Repository {
        scheme: if is_web { url.scheme() } else { "https" }.into(),
        host: url.host_str()?.to_lowercase() + &port.unwrap_or_default(),
        path: url.path().trim_matches('/').trim_end_matches(".git").into(),
    })
}

/// Runs a git command that may hang on a network.
pub fn talk(checkout: &Checkout, args: &[&str], cancel: &CancelToken) -> Result<String> {
    perform(&format!("git {}", args[0]), checkout.command(args), TIMEOUT, cancel)
}

pub fn push(checkout: &Checkout, refspec: &str, cancel: &CancelToken) -> Result<()> {
    if checkout.skips_lfs_hook() {
        let source = refspec.split(':').next().unwrap_or(refspec);
        talk(checkout, &["lfs", "push", ORIGIN, source], cancel)?;
    }
    talk(checkout, &["push", ORIGIN, refspec], cancel).map(drop)
}

/// What to fetch from to see what was pushed, which is origin unless it has a push address.
pub fn pushed_to(checkout: &Checkout) -> String {
    let url =
        |flags: &[&str]| checkout.run([&["remote", "get-url"], flags, &[ORIGIN]].concat()).ok();
    url(&["--push"]).filter(|push| Some(push) != url(&[]).as_ref()).unwrap_or(ORIGIN.into())
}

/// Origin's default branch as it is now, or else as it was last seen.
pub fn default_branch(checkout: &Checkout, cancel: &CancelToken) -> String {
    let listed = talk(checkout, &["ls-remote", "--symref", &pushed_to(checkout), "HEAD"], cancel);
    let named = |listed: String| {
        Some(listed.strip_prefix("ref: refs/heads/")?.split_once('\t')?.0.to_owned())
    };
    listed.ok().and_then(named).unwrap_or_else(|| config::base_branch(&checkout.root))
}

/// Upstream's default branch, if origin is a fork and git has seen it.
pub fn upstream_branch(checkout: &Checkout) -> Option<String> {
    upstream(checkout).and_then(|_| config::known_default_branch(&checkout.root, UPSTREAM))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_form_of_address_gives_the_repository_and_no_credentials() {
        let shown = |address| {
            parse(address).map(|found| format!("{} {} {}", found.scheme, found.host, found.path))
        };
        for address in [
            "https://me:secret@Example.com/a/b.git/",
            "git@example.com:a/b.git",
            "ssh://git@example.com:2222/a/b",
            "example.com:/a/b",
        ] {
            assert_eq!(shown(address).unwrap(), "https example.com a/b", "{address}");
        }
        assert_eq!(shown("http://127.0.0.1:3000/git/a/b").unwrap(), "http 127.0.0.1:3000 git/a/b");
        for local in ["../remote.git", "/srv/a:b", "file:///srv/a"] {
            assert_eq!(shown(local), None, "{local}");
        }
    }
}
