//! What the stand-ins for GitHub and GitLab hold, whichever API shows it. The project is `o/r`.

use std::sync::{LazyLock, Mutex, MutexGuard};

use serde_json::Value;

use super::http::{Reply, Request};

pub const TOKEN: &str = "dummy-token-of-the-forge";

/// However many a client asks for.
pub const PAGE_SIZE: usize = 2;

/// A sandbox holds one trial, and so one forge.
pub fn forge() -> MutexGuard<'static, Forge> {
    static FORGE: LazyLock<Mutex<Forge>> = LazyLock::new(Mutex::default);
    FORGE.lock().unwrap()
}

/// `me` is logged in, `lead` may write, `reader` may read, and nobody else is known.
#[derive(Default)]
pub struct Forge {
    /// Numbered from 1. Each has the label `ready`, and its first post is its description.
    pub issues: Vec<Vec<Post>>,
    pub pull: Option<Pull>,
    pub threads: Vec<Thread>,
    /// The commit on which the job `lint` has failed, with this log.
    pub failure: Option<(String, String)>,
    pub fault: Option<Fault>,
    pub has_no_drafts: bool,
    pub head: String,
    /// The requests that the real service has no route for, as far as this knows.
    pub unknown: Vec<String>,
    posts: usize,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Fault {
    ExpiredLogin,
    /// On GitHub it holds for GraphQL alone.
    RateLimit,
    /// A limit that says when to try again.
    TooFast,
    /// The next answer on the pull request is kept, but its reply is lost.
    LostReply,
}

#[derive(Clone)]
pub struct Post {
    pub id: usize,
    pub author: &'static str,
    pub text: String,
}

#[derive(Clone, Default)]
pub struct Pull {
    pub owner: String,
    pub base: String,
    pub title: String,
    pub body: String,
    pub draft: bool,
    pub merged: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Place {
    OnTheWhole,
    OnALine,
    Resolved,
    /// In a review that is still being written.
    Pending,
}

pub struct Thread {
    pub place: Place,
    pub posts: Vec<Post>,
}

impl Forge {
    pub fn post(&mut self, author: &'static str, text: &str) -> Post {
        self.posts += 1;
        Post { id: self.posts, author, text: text.into() }
    }

    pub fn add_thread(&mut self, place: Place, author: &'static str, text: &str) {
        let posts = vec![self.post(author, text)];
        self.threads.push(Thread { place, posts });
    }

    /// Adds to the thread that begins with the post `first`, or else begins one.
    pub fn answer(&mut self, first: Option<&str>, text: &str) -> Reply {
        let post = self.post("me", text);
        let reply = Reply::json(201, serde_json::json!({"id": post.id}));
        let is_meant = |thread: &&mut Thread| Some(&*thread.posts[0].id.to_string()) == first;
        match self.threads.iter_mut().find(is_meant) {
            Some(thread) => thread.posts.push(post),
            None if first.is_some() => return Reply::json(404, Value::Null),
            None => self.threads.push(Thread { place: Place::OnTheWhole, posts: vec![post] }),
        }
        match self.fault.take_if(|fault| *fault == Fault::LostReply) {
            Some(_) => Reply::new(502, "text/html", "<h1>Bad Gateway</h1>"),
            None => reply,
        }
    }

    pub fn log_of(&self, commit: &str) -> Option<&str> {
        self.failure.as_ref().filter(|(failed, _)| failed == commit).map(|(_, log)| &**log)
    }

    pub fn no_route(&mut self, request: &Request) -> Reply {
        self.unknown.push(format!("{} {} {}", request.method, request.path, request.body));
        Reply::json(404, serde_json::json!({"message": "Not Found"}))
    }
}

/// The page that is asked for, and the number of the next if there is one.
pub fn page(request: &Request, all: impl IntoIterator<Item = Value>) -> (Value, Option<usize>) {
    let number = request.parameter("page").and_then(|page| page.parse().ok()).unwrap_or(1);
    let mut rest = all.into_iter().skip((number - 1) * PAGE_SIZE);
    let items = rest.by_ref().take(PAGE_SIZE).collect();
    (items, rest.next().map(|_| number + 1))
}
