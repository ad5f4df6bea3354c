//! One free-form task, and the todos that the agent breaks it into.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use serde_json::json;

use super::{Briefing, Goal, Merged, Source, Work, todos};
use crate::core::{Backlog, PlanEdits, WorkPolicy};
use crate::error::Result;
use crate::paths::{Contents, Files, ProjectPaths};
use crate::prompts;
use crate::record::{
    Item, Listed, Role, State, Status, Strategy, TASK, TODO_PREFIX, Todo, TodoStatus,
};
use crate::text::{one_line, some_of, without_middle};

pub const TODO_FILE: &str = ".ralph/todos.json";
const MAX_IN_PROMPT: usize = 50;

pub struct Task {
    text: String,
    status: Status,
    policy: WorkPolicy,
    capped: bool,
    allow_test_changes: bool,
    todos: Vec<Todo>,
    /// The todo that the agent's last edit marked as blocked.
    just_blocked: Option<String>,
    key: PathBuf,
    /// The agent's own layout of the list, for as long as it says the same as `todos`.
    file: Vec<u8>,
}

impl Task {
    pub fn new(
        paths: &ProjectPaths,
        text: &str,
        strategy: Strategy,
        commits: bool,
        capped: bool,
        allow_test_changes: bool,
    ) -> Self {
        let resumes_session = strategy == Strategy::Continue;
        Self {
            text: text.to_owned(),
            status: Status::Open,
            policy: WorkPolicy {
                role: Role::Worker,
                commits,
                commit_per_item: false,
                resumes_session,
            },
            capped,
            allow_test_changes,
            todos: Vec::new(),
            just_blocked: None,
            key: paths.key(TODO_FILE),
            file: todos::to_bytes(&[]),
        }
    }

    pub fn read_todos(&mut self, source: Source) -> Result<()> {
        if let Some(file) = source(&self.key)? {
            (self.todos, self.file) = (todos::parse(&file, TODO_FILE)?, file);
        }
        Ok(())
    }

    fn todo(&self, item: &str) -> Option<&Todo> {
        self.todos.iter().find(|todo| item.strip_prefix(TODO_PREFIX) == Some(&todo.id))
    }

    fn having(&self, state: Status) -> impl Iterator<Item = &Todo> {
        self.todos.iter().filter(move |todo| status(todo) == state)
    }

    fn current(&self) -> Option<Item> {
        let begun = self.todos.iter().find(|todo| todo.status == TodoStatus::InProgress);
        match begun.or(self.having(Status::Open).next()) {
            _ if self.status != Status::Open => None,
            Some(todo) => Some(item(todo)),
            None if self.having(Status::Blocked).next().is_some() => None,
            None => Some(self.whole()),
        }
    }

    fn items(&self) -> Vec<Listed> {
        let todos = self.todos.iter().map(|todo| (item(todo), status(todo)));
        let all = todos.chain([(self.whole(), self.status)]);
        all.map(|(Item { id, title }, state)| Listed { id, title, state }).collect()
    }

    fn whole(&self) -> Item {
        Item { id: TASK.into(), title: one_line(&self.text, 200) }
    }
}

fn item(todo: &Todo) -> Item {
    Item { id: format!("{TODO_PREFIX}{}", todo.id), title: todo.content.clone() }
}

fn status(todo: &Todo) -> Status {
    match todo.status {
        TodoStatus::Pending | TodoStatus::InProgress | TodoStatus::Failed => Status::Open,
        TodoStatus::Completed => Status::Done,
        TodoStatus::Skipped => Status::Skipped,
        TodoStatus::Blocked => Status::Blocked,
    }
}

fn named<'a>(todos: impl Iterator<Item = &'a Todo>) -> String {
    let name = |todo: &Todo| format!("{} ({})", todo.id, one_line(&todo.content, 60));
    some_of(&todos.map(name).collect::<Vec<_>>())
}

impl Work for Task {
    fn policy(&self) -> WorkPolicy {
        self.policy
    }

    fn backlog(&self) -> Backlog {
        let is_complete =
            self.status == Status::Done && self.having(Status::Done).count() == self.todos.len();
        let mut backlog = Backlog::in_sequence(self.items(), self.current(), is_complete);
        let unfinished = named(self.having(Status::Open).chain(self.having(Status::Blocked)));
        for open in backlog.open.iter_mut().filter(|_| !unfinished.is_empty()) {
            open.refusal =
                Some(format!("the claim is refused, since todos are unfinished: {unfinished}"));
        }
        Backlog { todos: self.todos.clone(), ..backlog }
    }

    fn default_iterations(&self) -> Option<u32> {
        self.capped.then_some(100)
    }

    fn prompt(&self, _: &str, briefing: &Briefing) -> Result<String> {
        let todos: Vec<&Todo> = self.having(Status::Open).take(MAX_IN_PROMPT).collect();
        // Until the user edits it, the file that `ralph init` wrote is only about stories.
        let instructions = briefing.instructions.as_deref().map(str::trim);
        let is_edited = |text: &&str| text.lines().ne(prompts::STORY_INSTRUCTIONS.trim().lines());
        let context = json!({
            "instructions": instructions.filter(is_edited),
            "task": self.text.trim(),
            "summary": briefing.summary,
            "todos": todos,
            "todo_file": TODO_FILE,
            "briefing": briefing,
        });
        prompts::render(prompts::TASK, context)
    }

    fn files(&self) -> Files {
        Files::from([(self.key.clone(), Some(self.file.clone()))])
    }

    fn mark(&mut self, item: &str, state: Status, _: &str) -> Result<()> {
        let id = item.strip_prefix(TODO_PREFIX);
        if let Some(todo) = self.todos.iter_mut().find(|todo| id == Some(&todo.id)) {
            todo.status = match state {
                Status::Open => TodoStatus::Pending,
                Status::Done => TodoStatus::Completed,
                Status::Blocked => TodoStatus::Blocked,
                Status::Skipped => TodoStatus::Skipped,
            };
            self.file = todos::to_bytes(&self.todos);
        } else if item == TASK {
            self.status = state;
        }
        Ok(())
    }

    fn environment(&self, _: &str, top: &Path) -> Vec<(String, OsString)> {
        vec![("RALPH_TODO_FILE".into(), top.join(&self.key).into())]
    }

    fn salvage(&mut self, item: &str, key: &Path, found: &[u8]) {
        if key == self.key {
            self.merge_edits(item, key, &None, &Some(found.to_vec()));
        }
    }

    fn merge_edits(&mut self, _: &str, _: &Path, _: &Contents, found: &Contents) -> Merged {
        let undo = |what: String| Merged { undone: vec![what], ..Merged::default() };
        let mut list = match todos::parse(found.as_deref().unwrap_or_default(), "the list") {
            Ok(list) => list,
            Err(error) => return undo(format!("left it unreadable ({error})")),
        };
        let mut vanished = Vec::new();
        for (index, todo) in self.todos.iter().enumerate() {
            if list.iter().all(|listed| listed.id != todo.id) {
                list.insert(index.min(list.len()), todo.clone());
                vanished.push(todo);
            }
        }
        let is_progress = |todo: &Todo| match self.todo(&item(todo).id) {
            Some(before) => status(before) == Status::Open && status(todo) != Status::Open,
            None => true,
        };
        let blocked = list.iter().find(|todo| status(todo) == Status::Blocked && is_progress(todo));
        let just_blocked = blocked.map(|todo| item(todo).id);
        let merged = Merged {
            advanced: list.iter().any(is_progress),
            ..if vanished.is_empty() {
                Merged::default()
            } else {
                undo(format!("removed the todos {}", named(vanished.iter().copied())))
            }
        };
        let as_written = found.clone().filter(|_| merged.undone.is_empty());
        self.file = as_written.unwrap_or_else(|| todos::to_bytes(&list));
        (self.todos, self.just_blocked) = (list, just_blocked);
        merged
    }

    fn plan_edits(&mut self, merged: &Merged) -> PlanEdits {
        let current = self.current().map(|item| item.id);
        PlanEdits {
            dropped: Vec::new(),
            ticked: false,
            advanced: merged.advanced,
            current,
            blocked: self.just_blocked.take(),
        }
    }

    fn goal(&self, _: &str) -> Goal {
        Goal {
            task: self.text.clone(),
            allow_test_changes: self.allow_test_changes,
            ..Goal::default()
        }
    }

    fn summary(&self, state: &State, iteration: u32) -> Result<Option<String>> {
        let retried = self.items().into_iter().filter_map(|Listed { id, .. }| {
            let failures = &state.items.get(&id)?.failures;
            let last = one_line(&failures.last()?.reason, 120);
            Some(format!("{} ({} times, last: {last})", id.replace(':', " "), failures.len()))
        });
        let (worker, reviewers): (Vec<_>, Vec<_>) =
            state.conversations.iter().partition(|(thread, _)| *thread == State::WORKER_THREAD);
        let context = worker.first().map(|(_, conversation)| {
            let basis = if conversation.estimated { "estimated" } else { "as the agent reports" };
            format!("{}% full ({basis})", conversation.percent_full())
        });
        let reviewers = reviewers.iter().map(|(_, conversation)| {
            let (agent, id, turns) = (&conversation.agent, &conversation.id, conversation.turns);
            format!("{agent} {id} (turn {turns}, status: idle)")
        });
        let most = state.info.as_ref().and_then(|info| info.limits.iterations);
        let context = json!({
            "iteration": iteration,
            "of": most.map_or("unlimited".into(), |most| (most + state.renewed_at.0).to_string()),
            "task": without_middle(self.text.trim(), 2000),
            "done": self.having(Status::Done).count(),
            "total": self.todos.len().max(1),
            "completed": named(self.having(Status::Done)),
            "retried": some_of(&retried.collect::<Vec<_>>()),
            "focus": self.current().map_or("nothing".into(), |item| one_line(&item.title, 200)),
            "remaining": self.having(Status::Open).count().max(self.todos.is_empty().into()),
            "context": context,
            "verifiers": reviewers.collect::<Vec<_>>(),
        });
        Ok(Some(prompts::render(prompts::SUMMARY, context)?.trim_end().to_owned()))
    }
}
