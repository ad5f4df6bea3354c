//! Joins the SDK's traits to the one C symbol of a native plugin.
//!
//! ```c
//! typedef const char *(*ralph_host)(const char *message);
//! void ralph_plugin_v1(const char *call, ralph_host host);
//! ```
//!
//! Every string is one line of JSON: an object whose only key names a function of the contract, and
//! whose value lists its arguments. The functions of `scratch` and `trial` have the interface's name
//! in front, as in `trial-run`. The plugin may send any number of messages, each of which is
//! answered, and the last is `return` or `panic`. An answer is valid until the next message, so no
//! allocation changes hands. ralph gives each instance a process of its own, and calls from one thread.

use std::any::Any;
use std::cell::{Cell, RefCell};
use std::ffi::{CStr, CString, c_char};
use std::panic::{AssertUnwindSafe, catch_unwind};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::adapter::{Channel, Exit, Request};
use crate::bindings::adapter::exports::ralph::plugin::adapter::{Guest, GuestParser};
#[cfg(feature = "contract-1.1")]
use crate::bindings::plan_format::exports::ralph::plugin::plan_format;
use crate::component::{AdapterExport, Parser, check};
#[cfg(feature = "contract-1.1")]
use crate::remote::{Context, Proposal, PullRequest};
#[cfg(feature = "contract-1.1")]
use crate::verifier::Tree;
use crate::verifier::{Answer, Change, Claim, Host, Output, Question, Revision};
use crate::{Adapter, Command, HostError, Verifier};

#[cfg(feature = "contract-1.1")]
pub mod remote;

pub type Callback = unsafe extern "C" fn(message: *const c_char) -> *const c_char;

thread_local! {
    static HOST: Cell<Option<Callback>> = const { Cell::new(None) };
    static PARSER: RefCell<Option<Box<dyn Any>>> = const { RefCell::new(None) };
}

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Call {
    Kind(),
    Describe(),
    BuildCommand((Request,)),
    Parser((Request,)),
    Feed(Channel, Vec<String>),
    Finish((Exit,)),
    Check((Claim,)),
    #[cfg(feature = "contract-1.1")]
    Locations(),
    #[cfg(feature = "contract-1.1")]
    Read((plan_format::Request,)),
    #[cfg(feature = "contract-1.1")]
    Mark(plan_format::Request, u32, bool),
    #[cfg(feature = "contract-1.1")]
    Tasks(Context, String),
    #[cfg(feature = "contract-1.1")]
    Comment(Context, String, String),
    #[cfg(feature = "contract-1.1")]
    Find(Context, String),
    #[cfg(feature = "contract-1.1")]
    Propose(Context, Proposal, Option<PullRequest>),
    #[cfg(feature = "contract-1.1")]
    ByHand(Context, Proposal),
    #[cfg(feature = "contract-1.1")]
    Feedback(Context, String),
    #[cfg(feature = "contract-1.1")]
    Reply(Context, String, String, String),
}

/// Defines the symbol. `$serve` answers one [`Call`].
#[doc(hidden)]
#[macro_export]
macro_rules! export_native {
    ($serve:expr) => {
        const _: () = {
            #[unsafe(no_mangle)]
            unsafe extern "C" fn ralph_plugin_v1(
                call: *const ::std::ffi::c_char,
                host: $crate::native::Callback,
            ) {
                // SAFETY: the symbol's contract is that of `enter`.
                unsafe { $crate::native::enter(call, host, $serve) }
            }
        };
    };
}

/// # Safety
///
/// `call` is a C string. Until this returns, `host` answers any C string with another.
pub unsafe fn enter(call: *const c_char, host: Callback, serve: fn(Call) -> Value) {
    // SAFETY: the caller promises a C string.
    let call = unsafe { CStr::from_ptr(call) };
    HOST.set(Some(host));
    let served = catch_unwind(AssertUnwindSafe(|| {
        serve(serde_json::from_slice(call.to_bytes()).expect("ralph sends a call of the contract"))
    }));
    match served {
        Ok(value) => send::<()>("return", [value]),
        Err(panic) => {
            let formatted = panic.downcast_ref::<String>().map(String::as_str);
            send::<()>("panic", [formatted.or(panic.downcast_ref().copied()).unwrap_or_default()])
        }
    };
    HOST.set(None);
}

pub fn adapter<A: Adapter>(call: Call) -> Value {
    match call {
        Call::Kind() => json!("adapter"),
        Call::Describe() => json!(A::manifest()),
        Call::BuildCommand((request,)) => json!(AdapterExport::<A>::build_command(request)),
        Call::Parser((request,)) => {
            PARSER.set(Some(Box::new(Parser::<A>::new(request))));
            Value::Null
        }
        Call::Feed(channel, lines) => with_parser::<A>(|parser| json!(parser.feed(channel, lines))),
        Call::Finish((exit,)) => with_parser::<A>(|parser| json!(parser.finish(exit))),
        _ => panic!("this call is not for an adapter"),
    }
}

fn with_parser<A: Adapter>(call: impl FnOnce(&Parser<A>) -> Value) -> Value {
    PARSER.with_borrow(|parser| {
        call(
            parser.as_ref().and_then(|parser| parser.downcast_ref()).expect("a parser was started"),
        )
    })
}

pub fn verifier<V: Verifier>(call: Call) -> Value {
    match call {
        Call::Kind() => json!("verifier"),
        Call::Describe() => json!(V::manifest()),
        Call::Check((claim,)) => json!(check::<V>(&mut Messages, &claim)),
        _ => panic!("a verifier only describes itself and checks"),
    }
}

#[cfg(feature = "contract-1.1")]
pub fn plan_format<F: plan_format::Guest>(call: Call) -> Value {
    match call {
        Call::Kind() => json!("plan-format"),
        Call::Describe() => json!(F::describe()),
        Call::Locations() => json!(F::locations()),
        Call::Read((request,)) => json!(F::read(request)),
        Call::Mark(request, story, done) => json!(F::mark(request, story, done)),
        _ => panic!("this call is not for a plan format"),
    }
}

/// False if ralph is not calling, as in a test.
pub(crate) fn notify(name: &str, arguments: impl Serialize) -> bool {
    send::<()>(name, arguments).is_some()
}

fn send<T: DeserializeOwned>(name: &str, arguments: impl Serialize) -> Option<T> {
    let host = HOST.get()?;
    let message = CString::new(json!({ name: arguments }).to_string()).ok()?;
    // SAFETY: `HOST` is set only during `enter`, whose caller promises a C string in answer.
    let answer = unsafe { CStr::from_ptr(host(message.as_ptr())) };
    serde_json::from_slice(answer.to_bytes()).ok()
}

pub(crate) fn request<T: DeserializeOwned>(
    name: &str,
    arguments: impl Serialize,
) -> Result<T, HostError> {
    send(name, arguments).unwrap_or_else(|| Err(HostError::Failed("ralph did not answer".into())))
}

struct Messages;

impl Host for Messages {
    fn files(&mut self, directory: &str, revision: Revision) -> Result<Vec<String>, HostError> {
        request("files", (directory, revision))
    }

    fn read(&mut self, path: &str, revision: Revision) -> Result<Vec<u8>, HostError> {
        request("read", (path, revision))
    }

    fn changes(&mut self) -> Result<Vec<Change>, HostError> {
        request("changes", json!([]))
    }

    fn diff(&mut self, paths: &[String]) -> Result<String, HostError> {
        request("diff", [paths])
    }

    fn run(
        &mut self,
        command: &Command,
        timeout_seconds: Option<u32>,
    ) -> Result<Output, HostError> {
        request("run", (command, timeout_seconds))
    }

    fn ask(&mut self, question: &Question) -> Result<Answer, HostError> {
        request("ask", [question])
    }

    #[cfg(feature = "contract-1.1")]
    fn scratch_path(&mut self) -> Result<String, HostError> {
        request("scratch-path", json!([]))
    }

    #[cfg(feature = "contract-1.1")]
    fn scratch_read(&mut self, name: &str, offset: u64, length: u32) -> Result<Vec<u8>, HostError> {
        request("scratch-read", (name, offset, length))
    }

    #[cfg(feature = "contract-1.1")]
    fn trial_run(
        &mut self,
        tree: &Tree,
        command: &Command,
        timeout_seconds: Option<u32>,
    ) -> Result<Output, HostError> {
        request("trial-run", (tree, command, timeout_seconds))
    }

    #[cfg(feature = "contract-1.1")]
    fn trial_check(
        &mut self,
        tree: &Tree,
        index: u32,
        args: &[String],
        timeout_seconds: Option<u32>,
    ) -> Result<Output, HostError> {
        request("trial-check", (tree, index, args, timeout_seconds))
    }
}
