//! What every tracker and forge should do, with commands that only pretend to run.

use serde_json::Value;

use super::{Check, Checked, Remark, Subject, require};
use crate::error::Result;
use crate::plugin::contract::remote::{Context, Proposal, Repository, Trouble};
use crate::plugin::contract::{ExitStatus, HostError, Output};
use crate::plugin::{Granted, Kind, RemoteCalls};

pub const CHECKS: &[Check] = &[
    ("reports trouble when its program is missing", |subject| {
        never_succeeds(subject, &Err(HostError::NotFound("no such program".into())))
    }),
    ("reports trouble when its commands fail", |subject| never_succeeds(subject, &output(1, ""))),
    ("copes with output that makes no sense", |subject| {
        let outputs = ["", "null", "[{}]", "{\"a\": 1}", "<html>\0\u{fffd}"];
        outputs.iter().try_for_each(|text| call_all(subject, &output(0, text)).map(drop))
    }),
];

type Call = fn(&mut dyn RemoteCalls, &mut Granted, &Context) -> Result<Result<(), Trouble>>;

const URL: &str = "https://example.com/owner/name/pull/1";

const CALLS: [(Kind, &str, Call); 6] = [
    (Kind::Tracker, "tasks", |plugin, host, context| {
        Ok(plugin.tasks(host, context, "1")?.map(drop))
    }),
    (Kind::Tracker, "comment", |plugin, host, context| {
        plugin.comment(host, context, "#1", "Hello.")
    }),
    (Kind::Forge, "find", |plugin, host, context| {
        Ok(plugin.find(host, context, "work")?.map(drop))
    }),
    (Kind::Forge, "propose", |plugin, host, context| {
        plugin.by_hand(host, context, &proposal())?;
        Ok(plugin.propose(host, context, &proposal(), None)?.map(drop))
    }),
    (Kind::Forge, "feedback", |plugin, host, context| {
        Ok(plugin.feedback(host, context, URL)?.map(drop))
    }),
    (Kind::Forge, "reply", |plugin, host, context| plugin.reply(host, context, URL, "1", "Done.")),
];

fn output(code: i32, text: &str) -> Result<Output, HostError> {
    let status = ExitStatus::Code(code);
    Ok(Output { status, stdout: text.into(), stderr: text.into(), truncated: false })
}

fn proposal() -> Proposal {
    Proposal {
        branch: "work".into(),
        base: "main".into(),
        title: "Add a greeting".into(),
        body: "It greets.".into(),
        body_file: "/scratch/body.md".into(),
        draft: true,
        extras: Vec::new(),
    }
}

/// The names of the calls that succeeded, where every command gave `answer`.
fn call_all(
    subject: &Subject,
    answer: &Result<Output, HostError>,
) -> Result<Vec<&'static str>, Remark> {
    let origin = Repository {
        scheme: "https".into(),
        host: "example.com".into(),
        path: "owner/name".into(),
    };
    let settings = Value::from(subject.settings.clone()).to_string();
    let context = Context { origin: Some(origin), upstream: None, settings, extras: Vec::new() };
    let mut succeeded = Vec::new();
    for (kind, name, call) in CALLS {
        if !subject.plugin.kind().serves_as(kind) {
            continue;
        }
        let mut denied = None;
        let result = subject.plugin.call_remote(
            &context,
            &|_, _| answer.clone(),
            &|_, _| {},
            |plugin, host, context| {
                let result = call(plugin, host, context);
                denied = host.denied.take();
                result
            },
        )?;
        denied.map_or(Ok(()), |why| Err(Remark::Fault(why)))?;
        succeeded.extend(result.is_ok().then_some(name));
    }
    Ok(succeeded)
}

/// An empty list or a silent success would be taken for the truth.
fn never_succeeds(subject: &Subject, answer: &Result<Output, HostError>) -> Checked {
    let succeeded = call_all(subject, answer)?;
    require(succeeded.is_empty(), format!("these succeeded all the same: {}", succeeded.join(", ")))
}
