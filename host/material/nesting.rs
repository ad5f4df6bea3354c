//! How deep a page's elements nest. Counting tags cannot tell: `<span/>` stays open, and an end tag
//! may close many elements or none. So the real parser runs, and only each node's parent is kept.

use std::borrow::Cow;
use std::cell::{Cell, RefCell};
use std::iter::successors;
use std::rc::Rc;

use html5ever::tendril::{StrTendril, TendrilSink};
use html5ever::tree_builder::{ElementFlags, NodeOrText, QuirksMode, TreeSink};
use html5ever::{Attribute, QualName, local_name, ns, parse_document};

/// The parser cannot be stopped within a piece.
const PIECE_BYTES: usize = 1024;

pub fn exceeds(mut html: &str, limit: usize) -> bool {
    let gauge = Gauge {
        document: Node::unnamed(),
        limit,
        appends_left: Cell::new(html.len() + limit),
        is_exceeded: Cell::new(false),
    };
    let mut parser = parse_document(&gauge, Default::default());
    while !html.is_empty() && !gauge.is_exceeded.get() {
        let (piece, rest) = html.split_at(html.ceil_char_boundary(PIECE_BYTES));
        parser.process(piece.into());
        html = rest;
    }
    gauge.is_exceeded.get()
}

struct Gauge {
    document: Rc<Node>,
    limit: usize,
    /// Each paragraph opens all unclosed formatting again, so a small page can make a vast tree.
    appends_left: Cell<usize>,
    is_exceeded: Cell<bool>,
}

struct Node {
    name: QualName,
    holds_html: bool,
    parent: RefCell<Option<Rc<Node>>>,
}

impl Node {
    fn unnamed() -> Rc<Self> {
        let name = QualName::new(None, ns!(), local_name!(""));
        Rc::new(Self { name, holds_html: false, parent: RefCell::default() })
    }

    fn parent(&self) -> Option<Rc<Self>> {
        self.parent.borrow().clone()
    }
}

type Child = NodeOrText<Rc<Node>>;

impl TreeSink for &Gauge {
    type Handle = Rc<Node>;
    type Output = ();
    type ElemName<'a>
        = &'a QualName
    where
        Self: 'a;

    fn append(&self, parent: &Rc<Node>, child: Child) {
        let NodeOrText::AppendNode(child) = child else { return };
        let mut above = successors(Some(parent.clone()), |node| node.parent());
        if self.appends_left.get() == 0 || above.nth(self.limit).is_some() {
            return self.is_exceeded.set(true);
        }
        self.appends_left.update(|left| left - 1);
        child.parent.replace(Some(parent.clone()));
    }

    fn append_before_sibling(&self, sibling: &Rc<Node>, child: Child) {
        self.append(sibling.parent().as_ref().unwrap_or(sibling), child);
    }

    fn append_based_on_parent_node(&self, element: &Rc<Node>, previous: &Rc<Node>, child: Child) {
        self.append(element.parent().as_ref().unwrap_or(previous), child);
    }

    fn create_element(&self, name: QualName, _: Vec<Attribute>, flags: ElementFlags) -> Rc<Node> {
        let holds_html = flags.mathml_annotation_xml_integration_point;
        Rc::new(Node { name, holds_html, parent: RefCell::default() })
    }

    fn create_comment(&self, _: StrTendril) -> Rc<Node> {
        Node::unnamed()
    }

    fn create_pi(&self, _: StrTendril, _: StrTendril) -> Rc<Node> {
        Node::unnamed()
    }

    fn get_document(&self) -> Rc<Node> {
        self.document.clone()
    }

    fn get_template_contents(&self, template: &Rc<Node>) -> Rc<Node> {
        template.clone()
    }

    fn elem_name<'a>(&'a self, node: &'a Rc<Node>) -> &'a QualName {
        &node.name
    }

    fn is_mathml_annotation_xml_integration_point(&self, node: &Rc<Node>) -> bool {
        node.holds_html
    }

    fn same_node(&self, one: &Rc<Node>, other: &Rc<Node>) -> bool {
        Rc::ptr_eq(one, other)
    }

    fn finish(self) {}
    fn parse_error(&self, _: Cow<'static, str>) {}
    fn set_quirks_mode(&self, _: QuirksMode) {}
    fn append_doctype_to_document(&self, _: StrTendril, _: StrTendril, _: StrTendril) {}
    fn add_attrs_if_missing(&self, _: &Rc<Node>, _: Vec<Attribute>) {}
    fn remove_from_parent(&self, _: &Rc<Node>) {}
    fn reparent_children(&self, _: &Rc<Node>, _: &Rc<Node>) {}
}
