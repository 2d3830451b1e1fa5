//! The little that has to be known of MIR even when it cannot be lowered.

use saphyr::{LoadableYamlNode, Yaml};

/// Cuts `text` before each line that begins a YAML document.
pub(crate) fn documents(text: &str) -> impl Iterator<Item = &str> {
    let mut rest = text;
    std::iter::from_fn(move || {
        let document;
        (document, rest) = rest.split_at(rest.find("\n---").map_or(rest.len(), |at| at + 1));
        (!document.is_empty()).then_some(document)
    })
}

/// The name of the function that a document describes.
pub(crate) fn name(document: &str) -> Option<String> {
    let value = document.lines().find_map(|line| line.strip_prefix("name:"))?.trim();
    if !value.starts_with(['"', '\'']) {
        return Some(value.into());
    }
    Yaml::load_from_str(value).ok()?.first()?.as_str().map(String::from)
}

/// Each function's name and body.
pub(crate) fn functions(mir: &str) -> impl Iterator<Item = (String, &str)> {
    documents(mir).filter_map(|it| Some((name(it)?, it.split_once("\nbody:")?.1)))
}

/// Each block's number, and whether it is its own successor.
pub(crate) fn blocks(body: &str) -> Vec<(&str, bool)> {
    let mut blocks = Vec::new();
    for line in body.lines().map(str::trim) {
        if let Some(label) = line.strip_prefix("bb.") {
            blocks.push((number(label), false));
        } else if let (Some(successors), Some((block, is_loop))) =
            (line.strip_prefix("successors:"), blocks.last_mut())
        {
            *is_loop = successors.split("%bb.").skip(1).any(|it| number(it) == *block);
        }
    }
    blocks
}

fn number(text: &str) -> &str {
    &text[..text.bytes().take_while(u8::is_ascii_digit).count()]
}
