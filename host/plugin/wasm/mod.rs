//! Plugins that are WebAssembly components.

mod compile;
mod imports;
mod inspect;
mod remote;
mod sandbox;

use std::sync::LazyLock;

use wasmtime::component::{self, InstancePre, Linker, ResourceAny};
use wasmtime::{Config, Engine};

pub use self::inspect::is_library;
use self::sandbox::{Sandbox, State};
use super::budget::{Budget, MEBIBYTE, TICK};
use super::contract::plan_format::{self, Reading, Rewrite};
use super::contract::remote::{Context, Proposal, PullRequest, Review, Task};
use super::contract::{
    Channel, Claim, Command, Conclusion, Event, Exit, Kind, Manifest, Report, Request,
};
use super::dialogue::Dialogue;
use super::instance::{Code, Instance};
use super::log::Log;
use super::remote::Answer;
use super::services::Granted;
use crate::error::{Error, Result};
use crate::text::one_line;

static LINKER: LazyLock<Result<Linker<State>>> = LazyLock::new(|| {
    linker().map_err(|error| Error::new(format!("cannot be run on this machine: {error:#}")))
});

fn linker() -> wasmtime::Result<Linker<State>> {
    let mut config = Config::new();
    config.epoch_interruption(true).max_wasm_stack(MEBIBYTE).async_stack_size(2 * MEBIBYTE);
    config.wasm_backtrace_max_frames(None).generate_address_map(false).native_unwind_info(false);
    // By default each memory reserves 4 GiB of addresses, which `ulimit -v` may not allow.
    let reservation = 32 * MEBIBYTE as u64;
    config.memory_reservation(reservation).memory_reservation_for_growth(reservation);
    config.memory_guard_size(64 * 1024);
    let engine = Engine::new(&config)?;

    let mut linker = Linker::new(&engine);
    wasmtime_wasi::p2::add_to_linker_async(&mut linker)?;
    imports::add_to(&mut linker)?;
    let ticker = std::thread::Builder::new().name("plugin-clock".into()).stack_size(64 * 1024);
    ticker.spawn(move || {
        loop {
            std::thread::sleep(TICK);
            engine.increment_epoch();
        }
    })?;
    Ok(linker)
}

pub struct Component {
    pub kind: Kind,
    /// The names under which it exports the contract's interfaces.
    interfaces: Vec<String>,
    linked: InstancePre<State>,
}

impl Component {
    pub fn load(sha256: &str, bytes: &[u8]) -> Result<Self> {
        inspect::header(bytes)?;
        let linker = LINKER.as_ref().map_err(Error::clone)?;
        let component = compile::cached(linker.engine(), sha256, bytes)?;
        let (kind, interfaces) = inspect::world(&component)?;
        let linked = linker.instantiate_pre(&component).map_err(|error| {
            Error::new(format!("needs what ralph does not offer: {}", explain(&error)))
                .hint("a plugin may import only its world and WASI 0.2, without wasi:http")
                .hint("if jco built it, pass `--disable http fetch-event` or `--disable all`")
        })?;
        Ok(Self { kind, interfaces, linked })
    }
}

impl Code for Component {
    fn instantiate(&self, log: Log) -> Result<Box<dyn Instance>> {
        let mut sandbox = Sandbox::new(self.linked.engine(), log)?;
        let instance =
            sandbox.run(Budget::DESCRIBE, None, |store| self.linked.instantiate_async(store))?;
        let mut running = Running {
            sandbox,
            instance,
            interfaces: self.interfaces.clone(),
            kind: self.kind,
            parser: None,
        };
        running.check_types()?;
        Ok(Box::new(running))
    }
}

struct Running {
    sandbox: Sandbox,
    instance: component::Instance,
    interfaces: Vec<String>,
    kind: Kind,
    parser: Option<ResourceAny>,
}

/// Gives `Running` a method for each export of the contract, which looks it up with its type.
macro_rules! exports {
    ($($kind:pat => $method:ident $(<$life:lifetime>)? = $name:literal: $params:ty => $result:ty;)*) => {
        impl Running {
            $(fn $method$(<$life>)?(&mut self) -> Result<component::TypedFunc<$params, ($result,)>> {
                self.export($name)
            })*

            /// Finds a wrong export now, and not in the middle of a run.
            fn check_types(&mut self) -> Result<()> {
                $(if matches!(self.kind, $kind) {
                    self.$method()?;
                })*
                Ok(())
            }
        }
    };
}

exports! {
    _ => describe_export = "describe": () => Manifest;
    Kind::Adapter => command_export<'a> = "build-command": (&'a Request,) => Result<Command, String>;
    Kind::Adapter => parser_export<'a> = "[constructor]parser": (&'a Request,) => ResourceAny;
    Kind::Adapter => feed_export<'a> = "[method]parser.feed": (ResourceAny, Channel, &'a [&'a str]) => Vec<Event>;
    Kind::Adapter => finish_export<'a> = "[method]parser.finish": (ResourceAny, &'a Exit) => Conclusion;
    Kind::Verifier => check_export<'a> = "check": (&'a Claim,) => Result<Report, String>;
    Kind::PlanFormat => locations_export = "locations": () => Vec<String>;
    Kind::PlanFormat => read_export<'a> = "read": (&'a plan_format::Request,) => Result<Reading, String>;
    Kind::PlanFormat => mark_export<'a> = "mark": (&'a plan_format::Request, u32, bool) => Result<Vec<Rewrite>, String>;
    Kind::Tracker | Kind::Forge => tasks_export<'a> = "tasks": (&'a Context, &'a str) => Answer<Vec<Task>>;
    Kind::Tracker | Kind::Forge => comment_export<'a> = "comment": (&'a Context, &'a str, &'a str) => Answer<()>;
    Kind::Forge => find_export<'a> = "find": (&'a Context, &'a str) => Answer<Option<PullRequest>>;
    Kind::Forge => propose_export<'a> = "propose": (&'a Context, &'a Proposal, Option<&'a PullRequest>) => Answer<PullRequest>;
    Kind::Forge => by_hand_export<'a> = "by-hand": (&'a Context, &'a Proposal) => String;
    Kind::Forge => feedback_export<'a> = "feedback": (&'a Context, &'a str) => Answer<Review>;
    Kind::Forge => reply_export<'a> = "reply": (&'a Context, &'a str, &'a str, &'a str) => Answer<()>;
}

impl Running {
    fn export<P, R>(&mut self, name: &str) -> Result<component::TypedFunc<P, R>>
    where
        P: component::ComponentNamedList + component::Lower,
        R: component::ComponentNamedList + component::Lift,
    {
        let mismatch = |why: String| {
            Error::new(format!("does not fit the contract: its `{name}` {why}"))
                .hint("build it again, against an unchanged copy of ralph's plugin.wit")
        };
        let store = &mut self.sandbox.store;
        let index = self.interfaces.iter().find_map(|interface| {
            let interface = self.instance.get_export_index(&mut *store, None, interface.as_str());
            self.instance.get_export_index(&mut *store, interface.as_ref(), name)
        });
        let index = index.ok_or_else(|| mismatch("is missing".into()))?;
        let function = self.instance.get_typed_func(store, index);
        function.map_err(|error| mismatch(format!("has another type ({})", explain(&error))))
    }

    fn parser(&self) -> Result<ResourceAny> {
        self.parser.ok_or_else(|| Error::new("has no parser"))
    }
}

impl Instance for Running {
    fn dialogue(&mut self) -> &mut Dialogue {
        &mut self.sandbox.store.data_mut().dialogue
    }

    fn describe(&mut self) -> Result<Manifest> {
        let export = self.describe_export()?;
        Ok(self.sandbox.run(Budget::DESCRIBE, None, |store| export.call_async(store, ()))?.0)
    }

    fn build_command(&mut self, request: &Request) -> Result<Result<Command, String>> {
        let export = self.command_export()?;
        Ok(self.sandbox.run(Budget::ADAPTER, None, |store| export.call_async(store, (request,)))?.0)
    }

    fn start_parser(&mut self, request: &Request) -> Result<()> {
        let export = self.parser_export()?;
        let (parser,) = self
            .sandbox
            .run(Budget::ADAPTER, None, |store| export.call_async(store, (request,)))?;
        self.parser = Some(parser);
        Ok(())
    }

    fn feed(&mut self, channel: Channel, lines: &[&str]) -> Result<Vec<Event>> {
        let export = self.feed_export()?;
        let arguments = (self.parser()?, channel, lines);
        Ok(self.sandbox.run(Budget::ADAPTER, None, |store| export.call_async(store, arguments))?.0)
    }

    fn finish(&mut self, exit: &Exit) -> Result<Conclusion> {
        let export = self.finish_export()?;
        let arguments = (self.parser()?, exit);
        Ok(self.sandbox.run(Budget::ADAPTER, None, |store| export.call_async(store, arguments))?.0)
    }

    fn check(&mut self, claim: &Claim, services: &mut Granted) -> Result<Result<Report, String>> {
        let export = self.check_export()?;
        Ok(self
            .sandbox
            .run(Budget::CHECK, Some(services), |store| export.call_async(store, (claim,)))?
            .0)
    }

    fn locations(&mut self) -> Result<Vec<String>> {
        let export = self.locations_export()?;
        Ok(self.sandbox.run(Budget::DESCRIBE, None, |store| export.call_async(store, ()))?.0)
    }

    fn read_plan(&mut self, request: &plan_format::Request) -> Result<Result<Reading, String>> {
        let export = self.read_export()?;
        Ok(self.sandbox.run(Budget::PLAN, None, |store| export.call_async(store, (request,)))?.0)
    }

    fn mark(
        &mut self,
        request: &plan_format::Request,
        story: u32,
        done: bool,
    ) -> Result<Result<Vec<Rewrite>, String>> {
        let export = self.mark_export()?;
        let arguments = (request, story, done);
        Ok(self.sandbox.run(Budget::PLAN, None, |store| export.call_async(store, arguments))?.0)
    }
}

fn explain(error: &wasmtime::Error) -> String {
    one_line(&format!("{error:#}"), 400)
}
