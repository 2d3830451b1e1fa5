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

/// The body of the function `name`, and the number of its first line.
pub(crate) fn body<'m>(mir: &'m str, name: &str) -> Option<(u32, &'m str)> {
    let (_, body) = functions(mir).find(|(found, _)| found == name)?;
    let start = body.as_ptr().addr() - mir.as_ptr().addr();
    Some((mir[..start].matches('\n').count() as u32 + 1, body))
}

/// A basic block.
#[derive(Debug)]
pub(crate) struct Block<'m> {
    pub(crate) number: u32,
    pub(crate) successors: Vec<u32>,
    /// Each with the number of lines above it in the body.
    pub(crate) instructions: Vec<(u32, &'m str)>,
}

impl Block<'_> {
    pub(crate) fn is_loop(&self) -> bool {
        self.successors.contains(&self.number)
    }
}

pub(crate) fn blocks(body: &str) -> Vec<Block<'_>> {
    let mut blocks = Vec::<Block>::new();
    for (above, line) in (0..).zip(body.lines().map(str::trim)) {
        let is_blank = ["", "..."].contains(&line) || line.starts_with("liveins:");
        if let Some(number) = block_number(line) {
            blocks.push(Block { number, successors: Vec::new(), instructions: Vec::new() });
        } else if let Some(block) = blocks.last_mut().filter(|_| !is_blank) {
            match line.strip_prefix("successors:") {
                Some(list) => block.successors = list.split('%').filter_map(block_number).collect(),
                None => block.instructions.push((above, line)),
            }
        }
    }
    blocks
}

/// The 3 of a text that begins with `bb.3`.
pub(crate) fn block_number(text: &str) -> Option<u32> {
    digits(text.strip_prefix("bb.")?).parse().ok()
}

/// The digits that `text` begins with.
pub(crate) fn digits(text: &str) -> &str {
    &text[..text.bytes().take_while(u8::is_ascii_digit).count()]
}

/// The numbers of the virtual registers that an instruction defines, and of those that it reads.
pub(crate) fn registers(instruction: &str) -> [Vec<&str>; 2] {
    let operation = without_memory_operands(instruction);
    let (defined, read) = operation.split_once(" = ").unwrap_or(("", operation));
    [defined, read]
        .map(|it| it.split('%').skip(1).map(digits).filter(|it| !it.is_empty()).collect())
}

pub(crate) fn without_memory_operands(instruction: &str) -> &str {
    instruction.split(" :: ").next().unwrap_or(instruction)
}

/// A body without the two flags that the analyses which the pipeliner asks for rewrite.
pub(crate) fn without_liveness(body: &str) -> String {
    body.replace("killed ", "").replace("dead ", "")
}
