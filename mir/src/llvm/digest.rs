//! The parts of a module that one function depends on, in a form that two modules can compare.

use std::borrow::Cow;
use std::hash::{Hash, Hasher};

use pipeproof_ir::Digest;
use rustc_hash::FxHashSet;

use super::global::Entry;
use super::{Module, Signature};
use crate::{pattern, text};

/// The attributes that llc gives a function that lacks them, from its own flags.
pub(crate) const FROM_FLAGS: &str = r#""target-cpu"* "target-features"* "tune-cpu"*"#;

/// The metadata of the IR that no pass after the pipeliner asks about a pointer. Those passes take
/// types and scopes from memory operands.
const IDLE_METADATA: &str = "!dbg !tbaa !llvm.loop !prof !alias.scope !noalias !tbaa.struct \
    !DIAssignID !srcloc !llvm.access.group";

/// The words of a defined function that its callers take no notice of.
const OWN_LINKAGE: &str = "private internal available_externally linkonce* weak* comdat*";

const PART: &str = "the IR module";

/// Collects many short words, which are hashed faster all at once.
#[derive(Default)]
struct Buffered(Vec<u8>);

impl Hasher for Buffered {
    fn write(&mut self, bytes: &[u8]) {
        self.0.extend_from_slice(bytes);
    }

    fn finish(&self) -> u64 {
        text::digest(&self.0)
    }
}

/// Hashes some IR with all that it names, whatever its layout and the numbers of its metadata.
struct Closure<'a> {
    module: &'a Module<'a>,
    hasher: Buffered,
    seen: FxHashSet<&'a str>,
    pending: Vec<&'a str>,
}

impl<'a> Closure<'a> {
    fn add(&mut self, text: &'a str) {
        let mut tokens = text::tokens(text).filter(|&token| token != ",");
        while let Some(token) = tokens.next() {
            let is_name = match token.as_bytes()[0] {
                b'!' if pattern::matches(IDLE_METADATA, token) => {
                    tokens.next();
                    continue;
                }
                b'!' => {
                    self.module.metadata.get(token).unwrap_or(&token).hash(&mut self.hasher);
                    continue;
                }
                b'#' => {
                    self.module.attributes.get(token).map(|it| it.text).hash(&mut self.hasher);
                    continue;
                }
                b'%' => self.module.types.contains_key(text::name(&token[1..]).0),
                first => first == b'@',
            };
            token.hash(&mut self.hasher);
            self.pending.extend((is_name && self.seen.insert(token)).then_some(token));
        }
    }

    fn add_global(&mut self, entry: &'a Entry<'a>) {
        let (digest, names) = self.module.outline(entry);
        digest.hash(&mut self.hasher);
        self.pending.extend(names.iter().map(String::as_str).filter(|it| self.seen.insert(it)));
    }

    /// Of a function that is only named, the body is left out. LLVM knows an intrinsic by its name.
    fn add_heading(&mut self, name: &str) {
        let Some(signature) = self.module.signature(name).filter(|_| !name.starts_with("llvm."))
        else {
            return;
        };
        let interface = signature.interface().filter(|it| !pattern::matches(OWN_LINKAGE, it));
        let attributes = signature.attributes.iter();
        let attributes = attributes.filter(|it| !pattern::matches(FROM_FLAGS, it));
        (Vec::from_iter(interface), Vec::from_iter(attributes)).hash(&mut self.hasher);
        signature.promises().for_each(|word| word.hash(&mut self.hasher));
        signature.is_unread.then_some(self.module.text).hash(&mut self.hasher);
    }

    fn finish(mut self) -> u64 {
        while let Some(token) = self.pending.pop() {
            let name = text::name(&token[1..]).0;
            if token.starts_with('%') {
                self.add(self.module.types[name]);
            } else if let Some(entry) = self.module.globals.get(&text::unescaped(name)) {
                self.add_global(entry);
            } else {
                self.add_heading(&text::unescaped(name));
            }
        }
        self.hasher.finish()
    }
}

impl<'a> Module<'a> {
    fn closure(&self) -> Closure<'_> {
        let (hasher, seen, pending) = <_>::default();
        Closure { module: self, hasher, seen, pending }
    }

    fn outline<'e>(&self, entry: &'e Entry) -> &'e (u64, Vec<String>) {
        entry.outline.get_or_init(|| {
            let mut own = self.closure();
            own.add(entry.text);
            (own.hasher.finish(), own.pending.into_iter().map(String::from).collect())
        })
    }

    /// A number that stands for a constant, such as `@g`, and for all that it leads to.
    pub(crate) fn fingerprint(&self, constant: &str) -> u64 {
        let mut closure = self.closure();
        closure.add(constant);
        closure.finish()
    }

    /// One for all that alias analysis can learn of the values of a function.
    pub(crate) fn fingerprint_of_function(&self, signature: &Signature<'a>) -> u64 {
        let mut closure = self.closure();
        signature.arguments.iter().for_each(|argument| closure.add(argument.text));
        let is_idle = |line: &&str| {
            let line = line.trim_ascii_start();
            let line = line.strip_prefix("tail ").unwrap_or(line);
            let calls =
                ["call void @llvm.dbg.", "call void @llvm.experimental.noalias.scope.decl("];
            line.starts_with("#dbg_") || calls.iter().any(|it| line.starts_with(it))
        };
        text::lines(signature.body)
            .map(|it| it.1)
            .filter(|line| !is_idle(line))
            .for_each(|line| closure.add(line));
        closure.finish()
    }

    /// One for its own assembly, in order, if it has any.
    pub(crate) fn fingerprint_of_assembly(&self) -> Option<u64> {
        (!self.assembly.is_empty()).then(|| text::digest(&self.assembly))
    }

    /// One for all of its text.
    pub(crate) fn fingerprint_of_text(&self) -> u64 {
        text::digest(
            self.text
                .lines()
                .map(text::uncommented)
                .filter(|it| !it.is_empty())
                .collect::<Vec<_>>(),
        )
    }

    /// Whether the whole texts of the two have one 64-bit digest. Each function asks this again.
    pub(crate) fn is_same_as(&self, other: &Module) -> bool {
        self.exact_digest() == other.exact_digest()
    }

    pub(crate) fn exact_digest(&self) -> u64 {
        *self.exact_digest.get_or_init(|| text::digest(self.text))
    }

    /// Its own assembly, and those of its flags that are not about debug information.
    pub(crate) fn directives(&self) -> &[String] {
        self.directives.get_or_init(|| self.find_directives().map(String::from).collect())
    }

    fn find_directives(&self) -> impl Iterator<Item = &'a str> {
        let list = self.metadata.get("!llvm.module.flags").copied().unwrap_or_default();
        let nodes = text::tokens(list).filter_map(|node| self.metadata.get(node));
        let is_debug = |flag: &&str| {
            let names = ["Dwarf Version", "Debug Info Version", "debug-info-assignment-tracking"];
            flag.split('"').nth(1).is_some_and(|name| names.contains(&name))
        };
        let flags = nodes.map(|&flag| text::uncommented(flag)).filter(move |flag| !is_debug(flag));
        self.assembly.iter().copied().chain(flags)
    }

    /// The ABI that its flags name.
    pub(crate) fn abi(&self) -> Option<&str> {
        let named =
            |it: &String| Some(it.split_once("!\"target-abi\"")?.1.split('"').nth(1)?.into());
        self.abi.get_or_init(|| self.directives().iter().find_map(named)).as_deref()
    }

    /// The definition of the metadata `name`, if it has that.
    pub(crate) fn node(&self, name: &str) -> Option<&'a str> {
        self.metadata.get(name).copied()
    }

    /// Whether llc wrote it.
    pub(crate) fn is_printed(&self) -> bool {
        self.text.trim_ascii_start().starts_with("; ModuleID")
    }

    /// The whole of it. Nothing but llc has a reason to write it anew.
    pub(crate) fn digest(&self) -> Digest {
        let by_hand = || {
            let text = text::digest(Vec::from_iter(text::tokens(self.text)));
            Digest { part: PART.into(), style: 0, text }
        };
        self.digest.get_or_init(|| self.digest_as_printed().unwrap_or_else(by_hand)).clone()
    }

    /// Two that llc wrote with the same options have the same functions left out, and both have
    /// debug information, and were read from MIR, or neither.
    fn digest_as_printed(&self) -> Option<Digest> {
        let (id, text) =
            self.text.trim_ascii_start().strip_prefix("; ModuleID")?.split_once('\n')?;
        let lines = text::lines(text).map(|(_, line)| text::uncommented(line));
        let lines = Vec::from_iter(lines.filter(|line| !line.is_empty()));
        let lines = lines.into_iter();
        let named = |line: &&str| {
            let name = line.strip_prefix("source_filename = \"").and_then(|it| it.split_once('"'));
            name.is_none_or(|(_, rest)| !rest.is_empty())
        };
        let is_stub = |line: &&str| line.starts_with("define available_externally");
        let stubs: Vec<_> =
            lines.clone().filter(is_stub).map(|it| text::names(it, '@').next()).collect();
        let has_debug_information = self.metadata.values().any(|it| it.starts_with("distinct !DI"));
        let style = text::digest((stubs, has_debug_information, id.contains(".mir")));
        let text = text::digest(Vec::from_iter(lines.filter(named).map(without_given_attributes)));
        Some(Digest { part: PART.into(), style, text })
    }

    /// Its variables and aliases, which llc prints alike whatever its options.
    pub(crate) fn digest_of_variables(&self) -> Digest {
        let of_variable =
            |(name, entry): (&Cow<str>, &Entry)| text::digest((name, self.outline(entry).0));
        let all = || self.globals.iter().map(of_variable).fold(0, u64::wrapping_add);
        let text = *self.variables_digest.get_or_init(all);
        Digest { part: "a variable of the IR module".into(), style: 0, text }
    }

    /// One for all its metadata and types, with their numbers.
    pub(crate) fn shared_digest(&self) -> u64 {
        *self.shared_digest.get_or_init(|| {
            self.metadata.iter().chain(&self.types).map(text::digest).fold(0, u64::wrapping_add)
        })
    }
}

/// On reading a file, llc gives the processor's attributes to a declaration that it made itself.
fn without_given_attributes(line: &str) -> &str {
    let group = line.starts_with("declare ").then(|| line.rsplit_once(" #")).flatten();
    group.filter(|it| it.1.parse::<u32>().is_ok()).map_or(line, |it| it.0)
}
