//! The todo file: `[{id, content, status}]`, as agents really write it.

use std::collections::HashSet;

use serde_json::Value;

use crate::error::{Error, Result};
use crate::input::{self, field, fold};
use crate::record::{Todo, TodoStatus};

const MAX_TODOS: usize = 1000;
const CONTENT_BYTES: usize = 2000;

pub fn to_bytes(todos: &[Todo]) -> Vec<u8> {
    format!("{:#}\n", serde_json::json!(todos)).into_bytes()
}

pub fn parse(bytes: &[u8], origin: &str) -> Result<Vec<Todo>> {
    let fault = |what: String| {
        Error::new(format!("{origin}: {what}"))
            .hint(r#"write it as [{"id": "1", "content": "...", "status": "pending"}]"#)
    };
    let text = input::decode(bytes, origin)?;
    if text.trim().is_empty() {
        return Ok(Vec::new());
    }
    let value = input::parse_json(&text, origin)?;
    let list = value.as_object().and_then(|it| field(it, &["todos", "items", "tasks"]));
    let Some(list) = list.unwrap_or(&value).as_array() else {
        return Err(fault("it is not a list".into()));
    };
    if list.len() > MAX_TODOS {
        return Err(fault(format!("it has more than the limit of {MAX_TODOS} todos")));
    }
    let mut ids = HashSet::new();
    let read = |(index, entry)| {
        let todo = todo(index, entry).map_err(|why| fault(format!("todo {} {why}", index + 1)))?;
        match ids.insert(todo.id.clone()) {
            true => Ok(todo),
            false => Err(fault(format!("two todos have the id `{}`", todo.id))),
        }
    };
    list.iter().enumerate().map(read).collect()
}

fn todo(index: usize, entry: &Value) -> Result<Todo, String> {
    let object = entry.as_object().ok_or("is not an object")?;
    let text = |names| match field(object, names)? {
        Value::String(text) => Some(text.trim().to_owned()).filter(|text| !text.is_empty()),
        Value::Number(number) => Some(number.to_string()),
        _ => None,
    };
    let id = text(&["id"]).unwrap_or_else(|| (index + 1).to_string());
    let content = text(&["content", "title", "text", "description", "task"]);
    let status = text(&["status", "state"]).unwrap_or_default();
    let status = match fold(&status).as_str() {
        "" | "pending" | "todo" | "open" | "notstarted" => TodoStatus::Pending,
        "inprogress" | "doing" | "active" => TodoStatus::InProgress,
        "completed" | "complete" | "done" => TodoStatus::Completed,
        "failed" => TodoStatus::Failed,
        "skipped" | "cancelled" | "canceled" => TodoStatus::Skipped,
        "blocked" => TodoStatus::Blocked,
        _ => {
            return Err(format!("has the unknown status `{}`", crate::text::one_line(&status, 40)));
        }
    };
    let content = crate::text::without_middle(&content.ok_or("has no content")?, CONTENT_BYTES);
    Ok(Todo { id: crate::text::one_line(&id, 80), content, status })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn loose_forms_read_as_the_clean_one() {
        let clean = parse(br#"[{"id":"1","content":"a","status":"in_progress"}]"#, "t").unwrap();
        for loose in [
            "\u{feff}[{\"ID\": 1, \"Content\": \"a\", \"status\": \"In-Progress\",},]\r\n",
            "```json\n{\"todos\": [{\"title\": \"a\", \"state\": \"doing\"}]} // mine\n```",
        ] {
            assert_eq!(parse(loose.as_bytes(), "t").unwrap(), clean, "{loose}");
        }
    }

    #[test]
    fn an_ambiguous_list_is_refused_with_its_cause() {
        let cause = |text: &str| parse(text.as_bytes(), "t").unwrap_err().message;
        assert_eq!(
            cause(r#"[{"content":"a","status":"ok"}]"#),
            "t: todo 1 has the unknown status `ok`"
        );
        assert_eq!(
            cause(r#"[{"content":"a"},{"id":1,"content":"b"}]"#),
            "t: two todos have the id `1`"
        );
    }
}
