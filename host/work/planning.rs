//! From a description to a proposed plan, with one round of questions if a person is there.

use std::sync::mpsc::Sender;

use serde_json::{Value, json};

use super::{Answer, Briefing, Work};
use crate::core::{Backlog, WorkPolicy};
use crate::error::Result;
use crate::input::{self, field};
use crate::paths::Files;
use crate::plan::{Draft, Proposal};
use crate::prompts;
use crate::record::{Listed, Role, Status};
use crate::text::{count, one_line};

const MAX_QUESTIONS: usize = 6;

pub struct Planning {
    spec: String,
    name: String,
    may_ask: bool,
    answers: Vec<(String, String)>,
    /// An earlier proposal, and all that the user has asked to have changed.
    revision: Option<(Draft, Vec<String>)>,
    has_doubted: bool,
    steps: Vec<Listed>,
    result: Sender<Proposal>,
}

fn step(id: &str, title: &str) -> Listed {
    Listed { id: id.into(), title: title.into(), state: Status::Open }
}

impl Planning {
    pub fn new(spec: String, name: String, may_ask: bool, result: Sender<Proposal>) -> Self {
        let steps = vec![step("plan", "Read the project and write the stories")];
        Self {
            spec,
            name,
            may_ask,
            answers: Vec::new(),
            revision: None,
            has_doubted: false,
            steps,
            result,
        }
    }

    pub fn revising(self, mut draft: Draft, feedback: Vec<String>) -> Self {
        let steps = vec![step("revise", "Change the stories as asked")];
        let spec = std::mem::take(&mut draft.spec);
        Self { spec, revision: Some((draft, feedback)), may_ask: false, steps, ..self }
    }

    fn ask(&mut self, questions: &[Value]) -> Answer {
        if !std::mem::take(&mut self.may_ask) {
            let fault = "nobody will answer questions now: decide them yourself, and give the plan";
            return Answer::Faulty(fault.into());
        }
        let text =
            |asked: &Value| Some(one_line(asked.as_str().or(asked["question"].as_str())?, 500));
        Answer::Questions(questions.iter().filter_map(text).take(MAX_QUESTIONS).collect())
    }

    /// Doubts go back once. They are guesses, so they never keep a plan from being written.
    fn propose(&mut self, answer: Value) -> Result<String, String> {
        let list = |faults: &[String]| format!("the plan has faults:\n- {}", faults.join("\n- "));
        let mut proposal = Proposal::read(answer, &self.name).map_err(|faults| list(&faults))?;
        if !proposal.doubts.is_empty() && !std::mem::replace(&mut self.has_doubted, true) {
            return Err(list(&proposal.doubts));
        }
        let told = count(proposal.draft.user_stories.len(), "story", "stories");
        proposal.draft.spec.clone_from(&self.spec);
        for (question, answer) in &self.answers {
            proposal.draft.spec += &format!("\n\n{question} {answer}");
        }
        let _ = self.result.send(proposal);
        Ok(told)
    }
}

impl Work for Planning {
    fn policy(&self) -> WorkPolicy {
        WorkPolicy {
            role: Role::Planner,
            commits: false,
            commit_per_item: false,
            resumes_session: true,
        }
    }

    fn backlog(&self) -> Backlog {
        let next = self.steps.last().filter(|step| step.state == Status::Open).map(Listed::item);
        let is_complete = self.steps.iter().all(|step| step.state == Status::Done);
        Backlog::in_sequence(self.steps.clone(), next, is_complete)
    }

    fn default_iterations(&self) -> Option<u32> {
        Some(10)
    }

    fn prompt(&self, _: &str, briefing: &Briefing) -> Result<String> {
        let Self { spec, may_ask, answers, .. } = self;
        let revision = self.revision.as_ref().map(|(draft, feedback)| {
            json!({"plan": format!("{:#}", json!(draft)), "feedback": feedback})
        });
        let context = json!({
            "spec": spec, "may_ask": may_ask, "answers": answers, "revision": revision,
            "briefing": briefing,
        });
        prompts::render(prompts::PLAN, context)
    }

    fn files(&self) -> Files {
        Files::new()
    }

    fn mark(&mut self, item: &str, status: Status, _: &str) -> Result<()> {
        self.steps.iter_mut().filter(|step| step.id == item).for_each(|step| step.state = status);
        Ok(())
    }

    fn answer(&mut self, _: &str, message: &str) -> Answer {
        let answer = match input::last_json(message) {
            Ok(answer) => answer,
            Err(error) => return Answer::Faulty(error.message),
        };
        let list =
            |names| field(answer.as_object()?, names)?.as_array().filter(|list| !list.is_empty());
        match (list(&["questions"]), list(&["userStories", "stories"])) {
            (Some(questions), None) => self.ask(questions),
            _ => self.propose(answer).into(),
        }
    }

    fn take_answers(&mut self, answers: Vec<(String, Option<String>)>) -> String {
        for (question, answer) in answers {
            self.answers.push((question, answer.unwrap_or("Decide this yourself.".into())));
        }
        self.steps.push(step("replan", "Write the stories, with the answers"));
        count(self.answers.len(), "question is answered", "questions are answered")
    }
}
