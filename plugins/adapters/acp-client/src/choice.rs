//! Choosing a model or a mode from those that a session offers.

use ralph_adapter_common::{Json, Value};
use serde_json::json;

/// A kind of choice, and its keys in the older form of the protocol, which has a method for each.
pub struct Category {
    name: &'static str,
    state: &'static str,
    available: &'static str,
    /// Of an entry in `available`.
    id: &'static str,
    method: &'static str,
    parameter: &'static str,
}

pub const MODEL: Category = Category {
    name: "model",
    state: "models",
    available: "availableModels",
    id: "modelId",
    method: "session/set_model",
    parameter: "modelId",
};

pub const MODE: Category = Category {
    name: "mode",
    state: "modes",
    available: "availableModes",
    id: "id",
    method: "session/set_mode",
    parameter: "modeId",
};

impl Category {
    /// The method and the parameters that choose `wanted` in a `session` as the agent described
    /// it. What it does not list is refused here, since some agents accept any name.
    pub fn choose(&self, wanted: &str, session: &Value) -> Result<(&'static str, Value), String> {
        let options = &session["configOptions"];
        if let Some(option) = options.items().find(|option| option["category"] == self.name) {
            // The choices may come in groups.
            let listed = option["options"].items();
            let choices = listed.flat_map(|entry| entry["options"].items().chain([entry]));
            let value = self.find(wanted, choices, "value")?;
            let params = json!({ "configId": option["id"], "value": value });
            return Ok(("session/set_config_option", params));
        }
        let id = self.find(wanted, session[self.state][self.available].items(), self.id)?;
        Ok((self.method, json!({ self.parameter: id })))
    }

    /// The id of the choice that has `wanted` as its id, or else as its name.
    fn find<'a>(
        &self,
        wanted: &str,
        choices: impl Iterator<Item = &'a Value>,
        id_key: &str,
    ) -> Result<&'a str, String> {
        let choices: Vec<_> = choices.filter(|choice| choice[id_key].is_string()).collect();
        let by = |key: &str| choices.iter().find(|choice| choice[key] == wanted);
        if let Some(choice) = by(id_key).or_else(|| by("name")) {
            return Ok(choice[id_key].text());
        }
        let name = self.name;
        let ids: Vec<_> = choices.iter().map(|choice| choice[id_key].text()).collect();
        let offer = if ids.is_empty() { "none".into() } else { ids.join(", ") };
        Err(format!(
            "the agent lists no {name} `{wanted}`. Choose one that it lists, or put its own flag \
             for the {name} in `args`. It lists: {offer}"
        ))
    }
}
