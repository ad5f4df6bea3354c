//! One free-form task, and the todos that the agent breaks it into.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde_json::json;

use super::{
    Absorbed, Briefing, Contents, Files, Goal, Item, Nature, Place, Source, Work, bytes, todos,
};
use crate::error::Result;
use crate::journal::State;
use crate::journal::event::{Listed, Role, Status, Strategy, Todo, TodoStatus};
use crate::prompts;
use crate::text::{one_line, some_of, without_middle};

/// The item that stands for the whole task. It comes after every todo.
pub const TASK: &str = "task";
pub const TODO_PREFIX: &str = "todo:";
pub const TODO_FILE: &str = ".ralph/todos.json";
const MOST_IN_PROMPT: usize = 50;

pub struct Task {
    text: String,
    status: Status,
    nature: Nature,
    capped: bool,
    allow_test_changes: bool,
    todos: Vec<Todo>,
    /// The todo that the agent's last edit marked as blocked.
    just_blocked: Option<String>,
    key: PathBuf,
    /// The agent's own layout of the list, for as long as it says the same as `todos`.
    file: Arc<Vec<u8>>,
}

impl Task {
    pub fn new(
        place: &Place,
        text: &str,
        strategy: Strategy,
        commits: bool,
        capped: bool,
        allow_test_changes: bool,
    ) -> Self {
        let converses = strategy == Strategy::Continue;
        Self {
            text: text.to_owned(),
            status: Status::Open,
            nature: Nature { role: Role::Worker, commits, separate_items: false, converses },
            capped,
            allow_test_changes,
            todos: Vec::new(),
            just_blocked: None,
            key: place.key(TODO_FILE),
            file: todos::to_bytes(&[]).into(),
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
    fn nature(&self) -> Nature {
        self.nature
    }

    fn items(&self) -> Vec<Listed> {
        let todos = self.todos.iter().map(|todo| (item(todo), status(todo)));
        let all = todos.chain([(self.whole(), self.status)]);
        all.map(|(Item { id, title }, state)| Listed { id, title, state }).collect()
    }

    fn next(&self, eligible: &dyn Fn(&str) -> bool) -> Option<Item> {
        self.current().filter(|item| eligible(&item.id))
    }

    fn is_complete(&self) -> bool {
        self.status == Status::Done && self.having(Status::Done).count() == self.todos.len()
    }

    fn default_iterations(&self) -> Option<u32> {
        self.capped.then_some(100)
    }

    fn prompt(&self, _: &str, briefing: &Briefing) -> Result<String> {
        let todos: Vec<&Todo> = self.having(Status::Open).take(MOST_IN_PROMPT).collect();
        let context = json!({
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
            self.file = todos::to_bytes(&self.todos).into();
        } else if item == TASK {
            self.status = state;
        }
        Ok(())
    }

    fn environment(&self, _: &str, top: &Path) -> Vec<(&'static str, OsString)> {
        vec![("RALPH_TODO_FILE", top.join(&self.key).into())]
    }

    fn absorb(&mut self, _: &str, _: &Path, _: &Contents, found: &Contents) -> Absorbed {
        let undo = |what: String| Absorbed { undone: vec![what], ..Absorbed::default() };
        let mut list = match todos::parse(bytes(found).unwrap_or_default(), "the list") {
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
        let absorbed = Absorbed {
            advanced: list.iter().any(is_progress),
            relisted: true,
            ..match vanished.is_empty() {
                true => Absorbed::default(),
                false => undo(format!("removed the todos {}", named(vanished.iter().copied()))),
            }
        };
        let as_written = found.clone().filter(|_| absorbed.undone.is_empty());
        self.file = as_written.unwrap_or_else(|| todos::to_bytes(&list).into());
        (self.todos, self.just_blocked) = (list, just_blocked);
        absorbed
    }

    fn focus(&mut self, item: &str, gave_up: bool) -> String {
        let blocked = self.just_blocked.take().filter(|_| gave_up);
        blocked.or_else(|| Some(self.current()?.id)).unwrap_or_else(|| item.to_owned())
    }

    fn has_moved_on(&self, item: &str) -> bool {
        self.current().is_none_or(|next| next.id != item)
    }

    fn goal(&self, _: &str) -> Result<Goal, String> {
        let unfinished = named(self.having(Status::Open).chain(self.having(Status::Blocked)));
        if !unfinished.is_empty() {
            return Err(format!("the claim is refused, since todos are unfinished: {unfinished}"));
        }
        let (task, allow_test_changes) = (self.text.clone(), self.allow_test_changes);
        Ok(Goal { task, allow_test_changes, ..Goal::default() })
    }

    fn todos(&self) -> Option<&[Todo]> {
        Some(&self.todos)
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
        let most = state.setting.as_ref().and_then(|setting| setting.limits.iterations);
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
