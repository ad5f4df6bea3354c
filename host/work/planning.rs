//! From a description to a proposed plan, with one round of questions if a person is there.

use std::sync::mpsc::Sender;

use serde_json::{Value, json};

use super::{Answered, Briefing, Files, Item, Nature, Work};
use crate::error::Result;
use crate::input::{self, field};
use crate::journal::Display;
use crate::journal::event::{Listed, Role, Status};
use crate::plan::Proposal;
use crate::process::Stop;
use crate::prompts;
use crate::text::{count, one_line};
use crate::ui::{ask, say};

const MOST_QUESTIONS: usize = 6;

pub struct Planning {
    spec: String,
    name: String,
    may_ask: bool,
    answers: Vec<(String, String)>,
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
        Self { spec, name, may_ask, answers: Vec::new(), has_doubted: false, steps, result }
    }

    fn ask(&mut self, questions: &[Value], display: &dyn Display, stop: &Stop) -> Answered {
        if !std::mem::take(&mut self.may_ask) {
            return Err(
                "nobody will answer questions now: decide them yourself, and give the plan".into(),
            );
        }
        let text = |it: &Value| Some(one_line(it.as_str().or(it["question"].as_str())?, 500));
        ask::held(display, || {
            say::note(
                "\nThe description leaves some things open. An empty answer leaves it to the agent.",
            );
            for question in questions.iter().filter_map(text).take(MOST_QUESTIONS) {
                let answer =
                    ask::line(&format!("\n{question}\n> "), None, stop).filter(|it| !it.is_empty());
                self.answers.push((question, answer.unwrap_or("Decide this yourself.".into())));
            }
        });
        self.steps.push(step("replan", "Write the stories, with the answers"));
        Ok(count(self.answers.len(), "question is answered", "questions are answered"))
    }

    /// Doubts go back once. They are guesses, so they never keep a plan from being written.
    fn propose(&mut self, answer: Value) -> Answered {
        let list = |faults: &[String]| format!("the plan has faults:\n- {}", faults.join("\n- "));
        let proposal = Proposal::read(answer, &self.name).map_err(|faults| list(&faults))?;
        if !proposal.doubts.is_empty() && !std::mem::replace(&mut self.has_doubted, true) {
            return Err(list(&proposal.doubts));
        }
        let told = count(proposal.draft.user_stories.len(), "story", "stories");
        let _ = self.result.send(proposal);
        Ok(told)
    }
}

impl Work for Planning {
    fn nature(&self) -> Nature {
        Nature { role: Role::Planner, commits: false, separate_items: false, converses: true }
    }

    fn items(&self) -> Vec<Listed> {
        self.steps.clone()
    }

    fn next(&self, eligible: &dyn Fn(&str) -> bool) -> Option<Item> {
        let step =
            self.steps.last().filter(|step| step.state == Status::Open && eligible(&step.id))?;
        Some(Item { id: step.id.clone(), title: step.title.clone() })
    }

    fn is_complete(&self) -> bool {
        self.steps.iter().all(|step| step.state == Status::Done)
    }

    fn default_iterations(&self) -> Option<u32> {
        Some(10)
    }

    fn prompt(&self, _: &str, briefing: &Briefing) -> Result<String> {
        let Self { spec, may_ask, answers, .. } = self;
        let context =
            json!({"spec": spec, "may_ask": may_ask, "answers": answers, "briefing": briefing});
        prompts::render(prompts::PLAN, context)
    }

    fn files(&self) -> Files {
        Files::new()
    }

    fn mark(&mut self, item: &str, status: Status, _: &str) -> Result<()> {
        self.steps.iter_mut().filter(|step| step.id == item).for_each(|step| step.state = status);
        Ok(())
    }

    fn answer(&mut self, _: &str, message: &str, display: &dyn Display, stop: &Stop) -> Answered {
        let answer = input::last_json(message).map_err(|error| error.message)?;
        let list =
            |names| field(answer.as_object()?, names)?.as_array().filter(|it| !it.is_empty());
        match (list(&["questions"]), list(&["userStories", "stories"])) {
            (Some(questions), None) => self.ask(questions, display, stop),
            _ => self.propose(answer),
        }
    }
}
