//! Unique names for what a function leaves unnamed or names twice.

use std::fmt::{self, Write};

use cranelift_entity::{EntityRef, SecondaryMap};
use rustc_hash::{FxHashMap, FxHashSet};

use super::lexer::is_name_char;
use crate::{Block, Function, Tag, Value, ValueKind};

/// The names under which a function is printed.
#[derive(Clone, Debug)]
pub struct Names {
    values: SecondaryMap<Value, String>,
    blocks: SecondaryMap<Block, String>,
    tags: SecondaryMap<Tag, String>,
}

impl Names {
    /// Chooses them. The first to be defined of those that share a name keeps it.
    pub fn new(function: &Function) -> Self {
        let mut defined: Vec<Value> = function.params.iter().map(|param| param.value).collect();
        let mut used = Vec::new();
        for block in function.blocks.values() {
            for phi in &block.phis {
                defined.push(phi.result);
                used.extend(phi.inputs.iter().map(|&(_, input)| input));
            }
            for inst in &block.insts {
                defined.extend(&inst.results);
                used.extend(&inst.args);
            }
            used.extend(block.terminator.args());
        }
        used.retain(|&value| function.values[value].kind == ValueKind::Variable);
        let values = defined.iter().chain(&used);
        let values = values.map(|&value| (value, function.values[value].name.as_deref()));
        let blocks = function.blocks.iter().map(|(block, data)| (block, Some(&*data.name)));
        let tags = function.tags.iter().map(|(tag, name)| (tag, Some(&**name)));
        Self {
            values: unique(values.collect(), "%"),
            blocks: unique(blocks.collect(), ""),
            tags: unique(tags.collect(), ""),
        }
    }

    /// A variable as it is printed, with its sigil.
    pub fn value(&self, value: Value) -> &str {
        &self.values[value]
    }

    /// A block's label as it is printed.
    pub fn block(&self, block: Block) -> &str {
        &self.blocks[block]
    }

    pub(super) fn tag(&self, tag: Tag) -> &str {
        &self.tags[tag]
    }
}

fn unique<K: EntityRef>(wishes: Vec<(K, Option<&str>)>, sigil: &str) -> SecondaryMap<K, String> {
    let reserved: FxHashSet<&str> = wishes.iter().filter_map(|&(_, wish)| wish).collect();
    let mut repeats = FxHashMap::<Option<&str>, u32>::default();
    let mut names = SecondaryMap::<K, String>::new();
    for (key, wish) in wishes {
        let count = repeats.entry(wish).or_default();
        while names[key].is_empty() {
            let name = match wish {
                Some(wish) if *count == 0 => wish.to_owned(),
                Some(wish) => format!("{wish}.{count}"),
                None => format!("t{count}"),
            };
            *count += 1;
            if wish == Some(&name) || !reserved.contains(&*name) {
                names[key] = Spelled(sigil, &name).to_string();
            }
        }
    }
    names
}

/// A sigil and a name, in quotes if it needs them.
pub(super) struct Spelled<'n>(pub(super) &'n str, pub(super) &'n str);

impl fmt::Display for Spelled<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self(sigil, name) = *self;
        let is_bare = |name: &str| !name.is_empty() && name.chars().all(is_name_char);
        if sigil == "%" && name.strip_prefix('$').is_some_and(is_bare) {
            return f.write_str(name);
        }
        if is_bare(name) {
            return write!(f, "{sigil}{name}");
        }
        write!(f, "{sigil}\"")?;
        for c in name.chars() {
            match c {
                '"' | '\\' => write!(f, "\\{c}")?,
                _ if c.is_control() => write!(f, "{}", c.escape_unicode())?,
                _ => f.write_char(c)?,
            }
        }
        f.write_char('"')
    }
}
