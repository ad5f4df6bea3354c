//! Joins the SDK's traits to the exports and imports of a WASM component.

use std::cell::RefCell;
use std::marker::PhantomData;

use crate::adapter::{Channel, Conclusion, Event, Exit, Outcome, Request};
use crate::bindings::adapter::exports::ralph::plugin::adapter;
use crate::bindings::verifier::exports::ralph::plugin::verifier;
use crate::bindings::verifier::ralph::plugin::{oracle, process, workspace};
use crate::types::parse_settings;
use crate::verifier::{Answer, Change, Claim, Host, Output, Question, Report, Revision};
use crate::{Adapter, Command, HostError, Manifest, Verifier};
#[cfg(feature = "contract-1.1")]
use crate::{
    bindings::verifier::ralph::plugin::{scratch, trial},
    verifier::Tree,
};

/// Makes the crate a ralph plugin whose [`Adapter`] is the given type.
///
/// Built for `wasm32-wasip2` the crate is a component. Built as a `cdylib` for this machine it is a
/// native plugin, which has no sandbox and is installed with `ralph plugin add --native`.
#[macro_export]
macro_rules! export_adapter {
    ($adapter:ty) => {
        #[cfg(target_family = "wasm")]
        const _: () = {
            type Exported = $crate::component::AdapterExport<$adapter>;
            $crate::bindings::adapter::export_adapter_world!(Exported with_types_in $crate::bindings::adapter);
        };
        #[cfg(not(target_family = "wasm"))]
        $crate::export_native!($crate::native::adapter::<$adapter>);
    };
}

/// Makes the crate a ralph plugin whose [`Verifier`] is the given type.
///
/// Built for `wasm32-wasip2` the crate is a component. Built as a `cdylib` for this machine it is a
/// native plugin, which has no sandbox and is installed with `ralph plugin add --native`.
#[macro_export]
macro_rules! export_verifier {
    ($verifier:ty) => {
        #[cfg(target_family = "wasm")]
        const _: () = {
            type Exported = $crate::component::VerifierExport<$verifier>;
            $crate::bindings::verifier::export_verifier_world!(Exported with_types_in $crate::bindings::verifier);
        };
        #[cfg(not(target_family = "wasm"))]
        $crate::export_native!($crate::native::verifier::<$verifier>);
    };
}

pub struct AdapterExport<A>(PhantomData<A>);

impl<A: Adapter> adapter::Guest for AdapterExport<A> {
    type Parser = Parser<A>;

    fn describe() -> Manifest {
        A::manifest()
    }

    fn build_command(request: Request) -> Result<Command, String> {
        parse_settings(&request.settings)
            .and_then(|settings| A::command(&request, settings))
            .map_err(|error| error.to_string())
    }
}

pub struct Parser<A>(RefCell<Option<A>>);

impl<A: Adapter> adapter::GuestParser for Parser<A> {
    fn new(request: Request) -> Self {
        Self(RefCell::new(Some(A::start(&request))))
    }

    fn feed(&self, channel: Channel, lines: Vec<String>) -> Vec<Event> {
        let mut events = Vec::new();
        if let Some(adapter) = self.0.borrow_mut().as_mut() {
            for line in &lines {
                adapter.line(channel, line, &mut events);
            }
        }
        events
    }

    fn finish(&self, exit: Exit) -> Conclusion {
        match self.0.take() {
            Some(adapter) => adapter.finish(&exit),
            None => Conclusion::new(Outcome::Failed, "the turn was already finished"),
        }
    }
}

pub struct VerifierExport<V>(PhantomData<V>);

impl<V: Verifier> verifier::Guest for VerifierExport<V> {
    fn describe() -> Manifest {
        V::manifest()
    }

    fn check(claim: Claim) -> Result<Report, String> {
        check::<V>(&mut Imports, &claim)
    }
}

pub(crate) fn check<V: Verifier>(host: &mut dyn Host, claim: &Claim) -> Result<Report, String> {
    parse_settings(&claim.settings)
        .and_then(|settings| V::check(host, claim, settings))
        .map_err(|error| error.to_string())
}

struct Imports;

impl Host for Imports {
    fn files(&mut self, directory: &str, revision: Revision) -> Result<Vec<String>, HostError> {
        workspace::files(directory, revision)
    }

    fn read(&mut self, path: &str, revision: Revision) -> Result<Vec<u8>, HostError> {
        workspace::read(path, revision)
    }

    fn changes(&mut self) -> Result<Vec<Change>, HostError> {
        workspace::changes()
    }

    fn diff(&mut self, paths: &[String]) -> Result<String, HostError> {
        workspace::diff(paths)
    }

    fn run(
        &mut self,
        command: &Command,
        timeout_seconds: Option<u32>,
    ) -> Result<Output, HostError> {
        process::run(command, timeout_seconds)
    }

    fn ask(&mut self, question: &Question) -> Result<Answer, HostError> {
        oracle::ask(question)
    }

    #[cfg(feature = "contract-1.1")]
    fn scratch_path(&mut self) -> Result<String, HostError> {
        scratch::path()
    }

    #[cfg(feature = "contract-1.1")]
    fn scratch_read(&mut self, name: &str, offset: u64, length: u32) -> Result<Vec<u8>, HostError> {
        scratch::read(name, offset, length)
    }

    #[cfg(feature = "contract-1.1")]
    fn trial_run(
        &mut self,
        tree: &Tree,
        command: &Command,
        timeout_seconds: Option<u32>,
    ) -> Result<Output, HostError> {
        trial::run(tree, command, timeout_seconds)
    }

    #[cfg(feature = "contract-1.1")]
    fn trial_check(
        &mut self,
        tree: &Tree,
        index: u32,
        args: &[String],
        timeout_seconds: Option<u32>,
    ) -> Result<Output, HostError> {
        trial::check(tree, index, args, timeout_seconds)
    }
}
