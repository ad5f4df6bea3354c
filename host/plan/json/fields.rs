//! An object's fields, found by any spelling of their names.

use jsonc_parser::ast::{Object, ObjectProp, Value as Node};
use serde_json::Value;

use crate::error::Result;
use crate::input::fold;
use crate::input::json::Tree;

pub type Field<'a> = &'a ObjectProp<'a>;

/// The fields that have not been taken yet. Names are asked for as `fold` gives them.
pub struct Fields<'a> {
    tree: &'a Tree<'a>,
    left: Vec<(String, Field<'a>)>,
}

impl<'a> Fields<'a> {
    pub fn of(tree: &'a Tree<'a>, object: &'a Object<'a>) -> Self {
        let named = |field: Field<'a>| (fold(field.name.as_str()), field);
        Self { tree, left: object.properties.iter().map(named).collect() }
    }

    /// In the order of `names`.
    pub fn peek(&self, names: &[&str]) -> impl Iterator<Item = Field<'a>> {
        let called = |name| self.left.iter().filter(move |(key, _)| key == name);
        names.iter().flat_map(called).map(|(_, field)| *field)
    }

    pub fn all(&self) -> impl Iterator<Item = Field<'a>> {
        self.left.iter().map(|(_, field)| *field)
    }

    pub fn take_all(&mut self, name: &str) -> Vec<Field<'a>> {
        self.left.extract_if(.., |(key, _)| key == name).map(|(_, field)| field).collect()
    }

    /// Every copy of one field. Copies that disagree are an error.
    pub fn take_copies(&mut self, name: &str) -> Result<Vec<Field<'a>>> {
        let copies = self.take_all(name);
        match copies.windows(2).find(|pair| text_of(&pair[0].value) != text_of(&pair[1].value)) {
            Some(pair) => Err(self.tree.repeated_key(pair[1], pair[1].name.as_str())),
            None => Ok(copies),
        }
    }

    /// The first of `names` that holds anything, or else the first that is there.
    pub fn take(&mut self, names: &[&str]) -> Result<Option<Field<'a>>> {
        let mut blank = None;
        for name in names {
            match self.take_copies(name)?.first() {
                Some(&field) if is_blank(&field.value) => blank = blank.or(Some(field)),
                Some(&field) => return Ok(Some(field)),
                None => {}
            }
        }
        Ok(blank)
    }

    /// What is left and not blank, as names and text.
    pub fn rest(self) -> Vec<(String, String)> {
        let filled = self.left.iter().filter(|(_, field)| !is_blank(&field.value));
        filled.map(|(_, field)| (field.name.as_str().to_owned(), text_of(&field.value))).collect()
    }
}

pub fn is_blank(node: &Node) -> bool {
    match node {
        Node::NullKeyword(_) => true,
        Node::StringLit(text) => text.value.trim().is_empty(),
        Node::Array(list) => list.elements.is_empty(),
        _ => false,
    }
}

/// A string as it reads, and anything else as JSON on one line.
pub fn text_of(node: &Node) -> String {
    match node {
        Node::NullKeyword(_) => String::new(),
        Node::StringLit(text) => text.value.to_string(),
        Node::NumberLit(number) => number.value.to_owned(),
        other => Value::from(other.clone()).to_string(),
    }
}

/// The members of a list, or a lone value, without the blank ones.
pub fn items_of<'a>(node: &'a Node<'a>) -> impl Iterator<Item = &'a Node<'a>> {
    let items = node.as_array().map_or(std::slice::from_ref(node), |list| &list.elements);
    items.iter().filter(|item| !is_blank(item))
}

/// As `text_of`, but a list has a line for each member.
pub fn prose_of(node: &Node) -> String {
    items_of(node).map(text_of).collect::<Vec<_>>().join("\n")
}
