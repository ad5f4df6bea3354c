//! The calls of a native tracker or forge.

use serde_json::{Value, json};

use super::Call;
use crate::bindings::forge::exports::ralph::plugin::forge::Guest as _;
use crate::bindings::tracker::exports::ralph::plugin::tracker::Guest as _;
use crate::remote::export::Export;
use crate::{Forge, Tracker};

pub fn tracker<T: Tracker>(call: Call) -> Value {
    match call {
        Call::Kind() => json!("tracker"),
        Call::Describe() => json!(T::manifest()),
        Call::Tasks(context, query) => json!(Export::<T>::tasks(context, query)),
        Call::Comment(context, task, text) => json!(Export::<T>::comment(context, task, text)),
        _ => panic!("this call is not for a tracker"),
    }
}

pub fn forge<F: Forge>(call: Call) -> Value {
    match call {
        Call::Kind() => json!("forge"),
        Call::Find(context, branch) => json!(Export::<F>::find(context, branch)),
        Call::Propose(context, proposal, existing) => {
            json!(Export::<F>::propose(context, proposal, existing))
        }
        Call::ByHand(context, proposal) => json!(Export::<F>::by_hand(context, proposal)),
        Call::Feedback(context, url) => json!(Export::<F>::feedback(context, url)),
        Call::Reply(context, url, discussion, text) => {
            json!(Export::<F>::reply(context, url, discussion, text))
        }
        other => tracker::<F>(other),
    }
}
