//! Joins [`Tracker`] and [`Forge`] to the exports of a component or a native plugin.

use std::marker::PhantomData;

use super::{
    Commands, Context, Forge, Proposal, PullRequest, Result, Review, Task, Tracker, Trouble,
};
use crate::bindings::forge::exports::ralph::plugin::forge;
use crate::bindings::tracker::exports::ralph::plugin::tracker;
use crate::types::parse_settings;
use crate::verifier::Output;
use crate::{Command, HostError, Manifest};

/// Makes the crate a ralph plugin whose [`Tracker`] is the given type.
#[macro_export]
macro_rules! export_tracker {
    ($tracker:ty) => {
        #[cfg(target_family = "wasm")]
        const _: () = {
            type Exported = $crate::remote::export::Export<$tracker>;
            $crate::bindings::tracker::export_tracker_world!(Exported with_types_in $crate::bindings::tracker);
        };
        #[cfg(not(target_family = "wasm"))]
        $crate::export_native!($crate::native::remote::tracker::<$tracker>);
    };
}

/// Makes the crate a ralph plugin whose [`Forge`] is the given type.
#[macro_export]
macro_rules! export_forge {
    ($forge:ty) => {
        #[cfg(target_family = "wasm")]
        const _: () = {
            type Exported = $crate::remote::export::Export<$forge>;
            $crate::bindings::tracker::export_tracker_world!(Exported with_types_in $crate::bindings::tracker);
            $crate::bindings::forge::export_forge_world!(Exported with_types_in $crate::bindings::forge);
        };
        #[cfg(not(target_family = "wasm"))]
        $crate::export_native!($crate::native::remote::forge::<$forge>);
    };
}

struct Host;

impl Commands for Host {
    fn run(&self, command: &Command) -> std::result::Result<Output, HostError> {
        #[cfg(target_family = "wasm")]
        return crate::bindings::verifier::ralph::plugin::process::run(command, None);
        #[cfg(not(target_family = "wasm"))]
        crate::native::request("run", (command, None::<u32>))
    }
}

pub(crate) fn connect<T: Tracker>(commands: Box<dyn Commands>, context: Context) -> Result<T> {
    let settings = parse_settings(&context.settings);
    let settings = settings.map_err(|error| Trouble::Failed(error.to_string()))?;
    Ok(T::new(commands, context, settings))
}

pub struct Export<T>(PhantomData<T>);

impl<T: Tracker> Export<T> {
    fn connect(context: Context) -> Result<T> {
        connect(Box::new(Host), context)
    }
}

impl<T: Tracker> tracker::Guest for Export<T> {
    fn describe() -> Manifest {
        T::manifest()
    }

    fn tasks(context: Context, query: String) -> Result<Vec<Task>> {
        Self::connect(context)?.tasks(&query)
    }

    fn comment(context: Context, task: String, text: String) -> Result<()> {
        Self::connect(context)?.comment(&task, &text)
    }
}

impl<F: Forge> forge::Guest for Export<F> {
    fn find(context: Context, branch: String) -> Result<Option<PullRequest>> {
        Self::connect(context)?.find(&branch)
    }

    fn propose(
        context: Context,
        proposal: Proposal,
        existing: Option<PullRequest>,
    ) -> Result<PullRequest> {
        let forge = Self::connect(context)?;
        let Some(existing) = existing else { return forge.open(&proposal) };
        forge.update(&existing, &proposal)?;
        Ok(PullRequest { body: proposal.body, draft: proposal.draft, ..existing })
    }

    fn by_hand(context: Context, proposal: Proposal) -> String {
        Self::connect(context).map(|forge| forge.by_hand(&proposal)).unwrap_or_default()
    }

    fn feedback(context: Context, url: String) -> Result<Review> {
        Self::connect(context)?.feedback(&url)
    }

    fn reply(context: Context, url: String, discussion: String, text: String) -> Result<()> {
        Self::connect(context)?.reply(&url, &discussion, &text)
    }
}
