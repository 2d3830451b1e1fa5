//! The attributes of a function. A module's functions share a few groups of them, so each is read once.

use rustc_hash::FxHashSet;

use super::spelling;
use crate::{pattern, text};

/// The words after a function's arguments that end its attributes.
const PLACEMENT: &str = "section partition comdat align gc prefix prologue personality";

#[derive(Debug, Default)]
pub(crate) struct Attributes<'a> {
    /// As they are written, the target's features among them.
    pub(crate) text: &'a str,
    /// What the commas and quotes cut that into. Each feature is among these.
    pub(crate) features: Vec<&'a str>,
    /// A feature that is both on and off, or a string attribute that is given twice.
    pub(crate) contradiction: Option<String>,
    /// The first under which the rules of pointers may not be those that the reader has.
    pub(super) strange: Option<&'a str>,
}

impl<'a> Attributes<'a> {
    /// `text` is a group from its `=` on, or what follows a function's arguments.
    pub(super) fn new(text: &'a str) -> Self {
        let features = Vec::from_iter(text.split([',', '"']));
        let contradiction = on_and_off(&features).or_else(|| repeated(text));
        let strange = words(text).find(|it| !spelling::is_known_attribute(it));
        Self { text, features, contradiction, strange }
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = &'a str> + use<'a> {
        words(self.text)
    }
}

pub(super) fn is_placement(word: &str) -> bool {
    word.starts_with('!') || pattern::matches(PLACEMENT, text::name(word).0)
}

/// The attributes in a group, or in what follows a function's arguments.
pub(super) fn words(list: &str) -> impl Iterator<Item = &str> {
    let group = list.strip_prefix("= ").and_then(text::bracketed);
    let words = text::words(group.map_or(list, |it| it.0)).take_while(|it| !is_placement(it));
    words.filter(|word| !word.ends_with("unnamed_addr"))
}

fn on_and_off(features: &[&str]) -> Option<String> {
    let signed = |sign| features.iter().filter_map(move |it| it.strip_prefix(sign));
    let on = FxHashSet::from_iter(signed('+'));
    let name = signed('-').find(|it| on.contains(it))?;
    Some(format!("the feature {name} is both on and off"))
}

fn repeated(list: &str) -> Option<String> {
    let mut keys = FxHashSet::default();
    words(list).find_map(|attribute| {
        let key = text::name(attribute).0;
        let is_repeated = !keys.insert(text::unescaped(key)) && attribute.starts_with('"');
        is_repeated.then(|| format!("the attribute {key} is given twice"))
    })
}
