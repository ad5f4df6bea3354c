//! Git's configuration, read once.

use super::{Worktree, attempt, command_as_configured};

impl Worktree {
    /// The keys in lower case, each with its value, the weakest first.
    fn settings(&self) -> &[(String, String)] {
        self.settings.get_or_init(|| {
            let list = command_as_configured(&self.top).args(["config", "--list", "-z"]);
            let listed = attempt(&list).map(|it| it.stdout);
            let listed = String::from_utf8_lossy(&listed.unwrap_or_default()).into_owned();
            // A key with no value is true.
            let entries = listed.split('\0').map(|it| it.split_once('\n').unwrap_or((it, "true")));
            entries.map(|(key, value)| (key.to_lowercase(), value.to_lowercase())).collect()
        })
    }

    /// Whether `key`, in lower case, is set to anything but false.
    pub(super) fn is_set(&self, key: &str) -> bool {
        let value = self.settings().iter().rfind(|(name, _)| name == key);
        value.is_some_and(|(_, value)| !["", "0", "false", "no", "off"].contains(&value.as_str()))
    }

    pub fn has_hooks(&self) -> bool {
        let mut entries = std::fs::read_dir(&self.hooks).into_iter().flatten().flatten();
        // Recent versions of git also take hooks from their configuration.
        let is_hook = |key: &str| key.starts_with("hook.") && key.ends_with(".event");
        entries.any(|entry| entry.path().extension().is_none())
            || self.settings().iter().any(|(key, _)| is_hook(key))
    }
}
