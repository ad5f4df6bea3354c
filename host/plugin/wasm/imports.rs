//! The functions that a component may call: its log, its standard streams and the host's services.

use bytes::Bytes;
use tokio::io::AsyncWrite;
use tokio::sync::oneshot;
use wasmtime::StoreContextMut;
use wasmtime::component::{ComponentNamedList, Lift, Linker, LinkerInstance, Lower};
use wasmtime_wasi::cli::{IsTerminal, StdoutStream};
use wasmtime_wasi::p2::{OutputStream, Pollable, StreamError, StreamResult};

use super::sandbox::{State, Stopped};
use crate::plugin::contract::{Command, HostError, Level, Question, Revision, Tree, VERSION};
use crate::plugin::log::Log;
use crate::plugin::services::{Granted, Served};

pub fn add_to(linker: &mut Linker<State>) -> wasmtime::Result<()> {
    let name = |interface| format!("ralph:plugin/{interface}@{VERSION}");
    linker.instance(&name("log"))?.func_wrap(
        "write",
        |store: StoreContextMut<State>, (level, message): (Level, String)| {
            Ok(store.data().log.write(level, &message).map_err(Stopped)?)
        },
    )?;

    let mut dialogue = linker.instance(&name("dialogue"))?;
    dialogue.func_wrap("send", |mut store: StoreContextMut<State>, (line,): (String,)| {
        Ok(store.data_mut().dialogue.send(line).map_err(Stopped)?)
    })?;
    dialogue.func_wrap("on-stop", |mut store: StoreContextMut<State>, (line,): (String,)| {
        Ok(store.data_mut().dialogue.on_stop(line).map_err(Stopped)?)
    })?;

    let mut workspace = linker.instance(&name("workspace"))?;
    service(&mut workspace, "files", |host, (directory, revision): (String, Revision)| {
        host.workspace(|services| services.files(&directory, revision))
    })?;
    service(&mut workspace, "read", |host, (path, revision): (String, Revision)| {
        host.workspace(|services| services.read(&path, revision))
    })?;
    service(&mut workspace, "changes", |host, ()| host.workspace(|services| services.changes()))?;
    service(&mut workspace, "diff", |host, (paths,): (Vec<String>,)| {
        host.workspace(|services| services.diff(&paths))
    })?;

    let mut scratch = linker.instance(&name("scratch"))?;
    service(&mut scratch, "path", |host, ()| host.workspace(|services| services.scratch_path()))?;
    service(&mut scratch, "read", |host, (name, offset, length): (String, u64, u32)| {
        host.scratch_read(&name, offset, length)
    })?;

    let mut trial = linker.instance(&name("trial"))?;
    service(&mut trial, "run", |host, (tree, command, timeout): (Tree, Command, _)| {
        host.trial_run(&tree, &command, timeout)
    })?;
    service(
        &mut trial,
        "check",
        |host, (tree, index, args, timeout): (Tree, _, Vec<String>, _)| {
            host.trial_check(&tree, index, &args, timeout)
        },
    )?;

    let run = |host: &mut Granted, (command, timeout): (Command, _)| host.run(&command, timeout);
    service(&mut linker.instance(&name("process"))?, "run", run)?;
    let ask = |host: &mut Granted, (question,): (Question,)| host.ask(&question);
    service(&mut linker.instance(&name("oracle"))?, "ask", ask)
}

/// Defines a function that suspends the component while the caller's own thread runs `serve`.
fn service<P, T>(
    interface: &mut LinkerInstance<State>,
    name: &str,
    serve: fn(&mut Granted, P) -> Served<T>,
) -> wasmtime::Result<()>
where
    P: ComponentNamedList + Lift + 'static,
    T: Lower + 'static,
{
    interface.func_wrap_async(name, move |store, arguments: P| {
        let (reply, replied) = oneshot::channel();
        let _ = store.data().jobs.send(Box::new(move |host| {
            let _ = reply.send(match host {
                Some(host) => serve(host, arguments)?,
                None => Err(HostError::outside_check()),
            });
            Ok(())
        }));
        Box::new(async move {
            let answer: Result<T, HostError> = replied.await?;
            store.data().log.set_last_refusal(answer.as_ref().err());
            Ok((answer,))
        })
    })
}

/// Standard output and standard error.
#[derive(Clone)]
pub struct Printer(pub Log);

impl IsTerminal for Printer {
    fn is_terminal(&self) -> bool {
        false
    }
}

impl StdoutStream for Printer {
    fn p2_stream(&self) -> Box<dyn OutputStream> {
        Box::new(self.clone())
    }

    /// Only WASI 0.3 uses this, and it is not linked.
    fn async_stream(&self) -> Box<dyn AsyncWrite + Send + Sync> {
        Box::new(tokio::io::sink())
    }
}

impl OutputStream for Printer {
    fn write(&mut self, bytes: Bytes) -> StreamResult<()> {
        self.0.print(&bytes).map_err(|fault| StreamError::Trap(Stopped(fault).into()))
    }

    fn flush(&mut self) -> StreamResult<()> {
        Ok(())
    }

    fn check_write(&mut self) -> StreamResult<usize> {
        Ok(64 * 1024)
    }
}

#[wasmtime_wasi::async_trait]
impl Pollable for Printer {
    async fn ready(&mut self) {}
}
