//! Finds a file's functions, and pairs them with those of another file.

use std::ops::RangeInclusive;

use pipeproof_ir::Line;
use rustc_hash::FxHashSet;

use crate::image::{Address, Content, Image, Label, Section};

/// What users put at the end of the name of a function that is yet to be optimised.
const PLAIN_SUFFIXES: [&str; 5] = ["_clean", "_naive", "_ref", "_symbolic", "_before"];

#[derive(Debug)]
pub(crate) struct Entry {
    /// The first is the one that it goes by.
    pub(crate) names: Vec<String>,
    /// Those of its names that other files see.
    globals: Vec<String>,
    pub(crate) start: Address,
    /// As `.size` gives it, or 0.
    pub(crate) size: i64,
    pub(crate) is_global: bool,
    pub(crate) is_function: bool,
    /// From its label to its last instruction.
    pub(crate) lines: RangeInclusive<Line>,
}

/// The global labels of code, and the local functions that are not `called` from the file, which are
/// checked with their callers. A section that has neither is one function from its start.
pub(crate) fn find(
    image: &Image,
    code: &[(String, Line)],
    called: &FxHashSet<Address>,
) -> Vec<Entry> {
    let mut entries: Vec<Entry> = Vec::new();
    for (position, section) in image.sections.iter().enumerate().filter(|it| it.1.is_executable) {
        let at = |offset| Address { section: position, offset };
        let is_code = |it: &Label| {
            it.is_function || section.content(it.offset).is_some_and(|it| it != Content::Data)
        };
        let is_entry = |it: &&Label| {
            is_code(it) && (it.is_global || it.is_function && !called.contains(&at(it.offset)))
        };
        let labels: Vec<_> = section.labels.iter().filter(is_entry).collect();
        let groups: Vec<_> = labels.chunk_by(|a, b| a.offset == b.offset).collect();
        let ends = groups.iter().skip(1).map(|it| it[0].offset).chain([section.size]);
        for (group, end) in groups.iter().zip(ends) {
            let mut names: Vec<_> = group.iter().map(|it| it.name.clone()).collect();
            names.sort_by_key(|it| (it.starts_with('_'), it.clone()));
            entries.push(Entry {
                lines: lines(section, group[0].offset..end, &names, code),
                names,
                globals: group.iter().filter(|it| it.is_global).map(|it| it.name.clone()).collect(),
                start: at(group[0].offset),
                size: group.iter().map(|it| it.size).max().unwrap_or(0),
                is_global: group.iter().any(|it| it.is_global),
                is_function: group.iter().any(|it| it.is_function),
            });
        }
        let first =
            section.runs().find(|(bytes, content)| *content != Content::Data && !bytes.is_empty());
        let first = first.map(|(bytes, _)| bytes.start).filter(|_| labels.is_empty());
        if let Some(start) = first.filter(|_| !called.iter().any(|it| it.section == position)) {
            let names = vec![section.label(start).map_or(&section.name, |it| &it.name).clone()];
            let lines = lines(section, start..section.size, &names, code);
            entries.push(Entry {
                names,
                globals: Vec::new(),
                start: at(start),
                size: 0,
                is_global: false,
                is_function: false,
                lines,
            });
        }
    }
    entries.sort_by_key(|it| *it.lines.start());
    entries
}

fn lines(
    section: &Section,
    bytes: std::ops::Range<i64>,
    names: &[String],
    code: &[(String, Line)],
) -> RangeInclusive<Line> {
    let lines =
        || section.lines.range(bytes.start..bytes.end.max(bytes.start)).map(|(_, &line)| line);
    let (first, last) = (lines().min().unwrap_or(0), lines().max().unwrap_or(0));
    let defines = |text: &str| {
        let mut labels = text.split(':').rev().skip(1).filter_map(|it| it.rsplit([';']).next());
        labels.any(|label| names.iter().any(|name| name == label.trim()))
    };
    let above = &code[..code.partition_point(|&(_, line)| line <= first)];
    above.iter().rfind(|(text, _)| defines(text)).map_or(first, |&(_, line)| line)..=last
}

/// The positions in `after` of the functions that `before[position]` may have become. SLOTHY's users
/// give the new one another name, which is mostly the old one with more after it.
pub(crate) fn counterparts(before: &[Entry], position: usize, after: &[Entry]) -> Vec<usize> {
    let share = |a: &Entry, b: &Entry| a.names.iter().any(|it| b.names.contains(it));
    let namesakes: Vec<_> =
        (0..after.len()).filter(|&it| share(&before[position], &after[it])).collect();
    // A caller of a name that is lost gets something else. If all are lost, a caveat says so.
    if let [only] = namesakes[..]
        && after[only].is_global
        && !before[position].globals.iter().all(|it| after[only].globals.contains(it))
    {
        return Vec::new();
    }
    if !namesakes.is_empty() {
        return namesakes;
    }
    let only_in = |ours: &[Entry], theirs: &[Entry]| -> Vec<usize> {
        (0..ours.len()).filter(|&it| !theirs.iter().any(|other| share(&ours[it], other))).collect()
    };
    let (old, new) = (only_in(before, after), only_in(after, before));
    if old.len() == 1 && new.len() == 1 {
        return new;
    }
    let stem = |position: usize| {
        let name = &before[position].names[0];
        PLAIN_SUFFIXES.iter().find_map(|it| name.strip_suffix(it)).unwrap_or(name)
    };
    let origin = |new: usize| {
        let prefixes = old.iter().filter(|&&it| after[new].names[0].starts_with(stem(it)));
        prefixes.max_by_key(|&&it| stem(it).len()).copied()
    };
    new.into_iter().filter(|&it| origin(it) == Some(position)).collect()
}
