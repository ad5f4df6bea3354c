//! One instance's store: WASI with nothing granted, and every call under its budget.

use std::fmt;
use std::pin::pin;

use tokio::runtime::Runtime;
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};
use wasmtime::component::ResourceTable;
use wasmtime::{Engine, ResourceLimiter, Store, Trap};
use wasmtime_wasi::{I32Exit, WasiCtx, WasiCtxView, WasiView};

use super::explain;
use super::imports::Printer;
use crate::error::{Context, Error, Result};
use crate::plugin::budget::{Budget, MEBIBYTE, MEMORY, TICK};
use crate::plugin::dialogue::Dialogue;
use crate::plugin::instance::crash;
use crate::plugin::log::Log;
use crate::plugin::services::Granted;
use crate::text::one_line;

const MAX_HANDLES: usize = 10_000;

/// Work that a suspended component wants done outside the runtime. An error stops the component.
type Job = Box<dyn FnOnce(Option<&mut Granted>) -> Result<()> + Send>;

pub struct State {
    pub log: Log,
    pub dialogue: Dialogue,
    pub jobs: UnboundedSender<Job>,
    wasi: WasiCtx,
    table: ResourceTable,
    memory: Memory,
}

impl WasiView for State {
    fn ctx(&mut self) -> WasiCtxView<'_> {
        WasiCtxView { ctx: &mut self.wasi, table: &mut self.table }
    }
}

pub struct Sandbox {
    pub store: Store<State>,
    jobs: UnboundedReceiver<Job>,
    /// Has no thread of its own. It is there for WASI's timers.
    runtime: Runtime,
}

impl Sandbox {
    pub fn new(engine: &Engine, log: Log) -> Result<Self> {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_time().build();
        let runtime = runtime.context(|| "cannot be started")?;
        let mut wasi = WasiCtx::builder();
        wasi.stdout(Printer(log.clone())).stderr(Printer(log.clone()));
        wasi.allow_tcp(false).allow_udp(false).allow_ip_name_lookup(false);
        wasi.max_random_size(MEBIBYTE as u64);
        let mut table = ResourceTable::new();
        table.set_max_capacity(MAX_HANDLES);

        let (sender, jobs) = unbounded_channel();
        let state = State {
            log,
            dialogue: Dialogue::default(),
            jobs: sender,
            wasi: wasi.build(),
            table,
            memory: Memory(0),
        };
        let mut store = Store::new(engine, state);
        store.limiter(|state| &mut state.memory);
        store.epoch_deadline_async_yield_and_update(1);
        Ok(Self { store, jobs, runtime })
    }

    /// Drives one call in slices of a tick. A busy component yields at each tick and a sleeping one
    /// is pending, so both come back here to be charged. Jobs run between the slices, for free.
    pub fn run<'s, T, F: Future<Output = wasmtime::Result<T>>>(
        &'s mut self,
        budget: Budget,
        mut services: Option<&mut Granted>,
        call: impl FnOnce(&'s mut Store<State>) -> F,
    ) -> Result<T> {
        let Self { store, jobs, runtime } = self;
        let log = store.data().log.clone();
        log.begin_call();
        store.set_epoch_deadline(1);
        store.set_hostcall_fuel(budget.bytes);
        let mut clock = budget.clock()?;
        let mut call = pin!(call(store));
        loop {
            let slice = async {
                tokio::select! {
                    biased;
                    Some(job) = jobs.recv() => Slice::Job(job),
                    () = tokio::time::sleep(TICK) => Slice::Over,
                    result = &mut call => Slice::Done(result),
                }
            };
            match clock.charge(|| runtime.block_on(slice))? {
                Slice::Done(result) => return result.map_err(|error| fault(&error, budget, &log)),
                Slice::Job(job) => job(services.as_deref_mut())?,
                Slice::Over => {}
            }
        }
    }
}

enum Slice<T> {
    Done(wasmtime::Result<T>),
    Job(Job),
    Over,
}

fn fault(error: &wasmtime::Error, budget: Budget, log: &Log) -> Error {
    if let Some(Stopped(fault)) = error.downcast_ref() {
        return fault.clone();
    }
    let explanation = explain(error);
    let last_output = log.last_output();
    let cause = match (error.downcast_ref(), error.downcast_ref()) {
        (Some(Trap::StackOverflow), _) => "overflowed its stack: it recursed too deeply".into(),
        (_, Some(I32Exit(code))) => format!("exited with {code} instead of answering"),
        // wasmtime keeps the type of this error to itself.
        _ if explanation.contains("fuel allocated for hostcalls") => return budget.too_large(),
        _ if last_output.contains("memory allocation of") => return out_of_memory(),
        _ if last_output.contains("panicked at") => "panicked".into(),
        _ => format!("crashed ({explanation})"),
    };
    // Python and JavaScript crash on an error that nothing caught, and say little of use.
    let Some(refusal) = log.last_refusal() else { return crash(&cause, &last_output) };
    let refusal = one_line(&refusal, 300);
    let uncaught = format!(
        "did not handle an error from ralph ({refusal}): it must catch a `host-error` and fail \
        with text. It {cause}"
    );
    crash(&uncaught, &last_output)
}

/// Carries the host's reason for stopping a component through wasmtime.
#[derive(Debug)]
pub struct Stopped(pub Error);

impl fmt::Display for Stopped {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(formatter)
    }
}

impl std::error::Error for Stopped {}

/// Bytes in use, over all of an instance's memories and tables.
struct Memory(usize);

impl Memory {
    fn grow(&mut self, bytes: usize) -> wasmtime::Result<bool> {
        self.0 = self.0.saturating_add(bytes);
        if self.0 > MEMORY { Err(Stopped(out_of_memory()).into()) } else { Ok(true) }
    }
}

fn out_of_memory() -> Error {
    Error::new(format!("ran out of memory: the limit is {} MiB", MEMORY / MEBIBYTE))
}

impl ResourceLimiter for Memory {
    fn memory_growing(
        &mut self,
        from: usize,
        to: usize,
        _: Option<usize>,
    ) -> wasmtime::Result<bool> {
        self.grow(to.saturating_sub(from))
    }

    fn table_growing(
        &mut self,
        from: usize,
        to: usize,
        _: Option<usize>,
    ) -> wasmtime::Result<bool> {
        self.grow(to.saturating_sub(from).saturating_mul(size_of::<usize>()))
    }

    fn instances(&self) -> usize {
        1000
    }

    fn tables(&self) -> usize {
        100
    }

    fn memories(&self) -> usize {
        8
    }
}
