//! Turns tasks that have parents and dependencies into stories that wait only for stories.

use std::collections::{BTreeSet, HashMap};

use ralph_plugin_sdk::plan_format::{Plan, State, Story, Warning};

const MAX_DEPTH: usize = 16;

pub struct Task {
    /// `depends_on` is as the file has it.
    pub story: Story,
    pub parent: Option<String>,
    /// It is no work of its own, and stands for the tasks under it.
    pub is_container: bool,
}

struct Graph<'a> {
    tasks: &'a [Task],
    by_id: HashMap<String, usize>,
    children: Vec<Vec<usize>>,
}

/// Adds the stories to `plan` in the order of `tasks`, and gives the position of each among those.
pub fn add_stories(plan: &mut Plan, tasks: &[Task]) -> Vec<usize> {
    let graph = Graph::of(tasks);
    let positions: Vec<usize> = (0..tasks.len()).filter(|&at| !tasks[at].is_container).collect();
    let needs: Vec<BTreeSet<usize>> = (0..tasks.len()).map(|at| graph.needs(at)).collect();
    let states = states(tasks, &needs);
    for &position in &positions {
        let ids = needs[position].iter().map(|&need| tasks[need].story.id.clone());
        plan.stories.push(Story {
            depends_on: ids.collect(),
            state: states[position].clone(),
            ..tasks[position].story.clone()
        });
    }
    for Task { story, .. } in tasks.iter().filter(|task| task.story.state == State::Open) {
        for id in story.depends_on.iter().filter(|id| graph.find(id).is_none()) {
            let message = format!("{} depends on {id}, which is not in the plan", story.id);
            plan.warnings.push(Warning::new(message, &story.path, story.line as usize));
        }
    }
    positions
}

/// What waits for a deferred task is deferred too.
fn states(tasks: &[Task], needs: &[BTreeSet<usize>]) -> Vec<State> {
    let mut states: Vec<State> = tasks.iter().map(|task| task.story.state.clone()).collect();
    let mut waiting = vec![Vec::new(); tasks.len()];
    for (position, needs) in needs.iter().enumerate() {
        needs.iter().for_each(|&need| waiting[need].push(position));
    }
    let mut deferred: Vec<usize> =
        (0..tasks.len()).filter(|&at| matches!(states[at], State::Deferred(_))).collect();
    while let Some(need) = deferred.pop() {
        for &position in &waiting[need] {
            if states[position] == State::Open {
                let id = &tasks[need].story.id;
                states[position] = State::Deferred(format!("it waits for {id}, which is not run"));
                deferred.push(position);
            }
        }
    }
    states
}

impl<'a> Graph<'a> {
    fn of(tasks: &'a [Task]) -> Self {
        let ids =
            tasks.iter().enumerate().rev().map(|(at, task)| (task.story.id.to_lowercase(), at));
        let mut graph =
            Self { tasks, by_id: ids.collect(), children: vec![Vec::new(); tasks.len()] };
        for position in 0..tasks.len() {
            // A task that is its own ancestor has no place in the tree.
            let lineage = graph.lineage(position);
            if let Some(&parent) = lineage.get(1).filter(|_| lineage.len() < MAX_DEPTH) {
                graph.children[parent].push(position);
            }
        }
        graph
    }

    fn find(&self, id: &str) -> Option<usize> {
        self.by_id.get(&id.to_lowercase()).copied()
    }

    /// The task, its parent, and so on.
    fn lineage(&self, position: usize) -> Vec<usize> {
        let parent = |&at: &usize| self.find(self.tasks[at].parent.as_ref()?);
        std::iter::successors(Some(position), parent).take(MAX_DEPTH).collect()
    }

    /// The stories that a task waits for: its own children, and what it or an ancestor depends on.
    fn needs(&self, position: usize) -> BTreeSet<usize> {
        let mut needs = BTreeSet::new();
        if self.tasks[position].is_container {
            return needs;
        }
        let mut waiting = self.children[position].clone();
        let lineage = self.lineage(position);
        for &task in &lineage {
            for need in self.tasks[task].story.depends_on.iter().filter_map(|id| self.find(id)) {
                // People also record a parent and its child as a dependency, in either direction.
                if !lineage.contains(&need) && !self.lineage(need).contains(&task) {
                    waiting.push(need);
                }
            }
        }
        while let Some(need) = waiting.pop() {
            if !lineage.contains(&need) && needs.insert(need) {
                waiting.extend(self.stands_for(need));
            }
        }
        needs.retain(|&need| !self.tasks[need].is_container);
        needs
    }

    /// What must be done for a container to be. If none of its children is left to wait for what it
    /// depends on, that is among them.
    fn stands_for(&self, position: usize) -> Vec<usize> {
        let Task { story, is_container, .. } = &self.tasks[position];
        if !is_container || story.state == State::Done {
            return Vec::new();
        }
        let mut parts = self.children[position].clone();
        let is_closed =
            |&at: &usize| matches!(self.tasks[at].story.state, State::Done | State::Cancelled);
        if story.state == State::Open && parts.iter().all(is_closed) {
            parts.extend(story.depends_on.iter().filter_map(|id| self.find(id)));
        }
        parts
    }
}
