//! A whole file.

use pipeproof_ir::Function;
use pipeproof_isa::Spec;
use rustc_hash::FxHashMap;

use crate::body::Body;
use crate::document::{Document, Documents};
use crate::header::Header;
use crate::limits::MAX_FILE_BYTES;
use crate::lower::MachineFunction;
use crate::{ReadError, Target, header, llvm, lower, syntax, target, text};

/// How to lower.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Options {
    /// Patterns, with `*` and `?`, for unlisted opcodes whose results depend on their operands
    /// alone and that do nothing else.
    pub assume_pure: Vec<String>,
    /// The one length of scalable vectors to allow for: one of [`Lowered::vector_lengths`].
    pub vector_bits: Option<u32>,
    /// Spell out lanes, masks and exception flags, as one legal processor has them. Nothing may be
    /// proved of the result. Scalable vectors need [`Self::vector_bits`] for it.
    pub is_for_runs: bool,
    /// Virtual registers, without the `%`, whose `IMPLICIT_DEF` is to be one more parameter.
    pub arbitrary: Vec<String>,
    /// Take `null` to point to memory that nothing else does, and `undef` likewise; and take a function
    /// that never returns to do so where it reaches `unreachable`.
    pub is_reduced_test: bool,
}

/// A function, and the other ways in which it can be lowered.
#[derive(Debug)]
pub struct Lowered {
    /// The function. It may be ill-formed: see [`pipeproof_ir::verify`].
    pub function: Function,
    /// The lengths that its scalable vectors may have, the least first. There are none if it has no
    /// such vectors, or if it changes their length.
    pub vector_lengths: Vec<u32>,
    /// [`Options::is_for_runs`] makes a difference to it.
    pub differs_in_runs: bool,
}

/// A file of MIR, cut into functions that can be lowered apart from each other.
#[derive(Debug)]
pub struct Module<'a> {
    /// The targets that it may be for. Without a triple, there may be several.
    targets: Vec<Target>,
    ir: llvm::Module<'a>,
    functions: Vec<(String, Document<'a>)>,
    positions: FxHashMap<String, usize>,
}

impl<'a> Module<'a> {
    /// Finds the functions and the target. A fault inside a function shows when it is lowered.
    pub fn parse(text: &'a str) -> Result<Self, ReadError> {
        let text = text.strip_prefix('\u{feff}').unwrap_or(text);
        check_is_text(text)?;
        let documents = Documents::split(text)?;
        let mut ir = llvm::Module::index(documents.module);
        let (mut functions, mut positions) = (Vec::new(), FxHashMap::default());
        for document in documents.functions {
            let records = header::records(&document, "name")?;
            let Some(name) = records.iter().find_map(|record| record.get("name")) else {
                return Err(ReadError::new(document.line, "this is not MIR: `name` is missing"));
            };
            if positions.insert(name.to_owned(), functions.len()).is_some() {
                return Err(ReadError::new(document.line, format!("{name} is defined twice")));
            }
            functions.push((name.to_owned(), document));
        }
        // llc writes a module of data alone just so, and whole builds have those.
        if functions.is_empty() && (ir.triple.is_none() || ir.has_definitions()) {
            return Err(ReadError::new(0, "the file holds no machine function"));
        }
        let big_endian = ir.data_layout.filter(|layout| layout.text.starts_with('E'));
        ir.commanded_triple =
            ir.triple.is_none().then(|| target::triple_of_command(text)).flatten();
        let triple = ir.triple.or(ir.commanded_triple);
        let named = triple.map(|it| target::of_triple(it.text, it.line)).transpose()?;
        if let Some((target, layout)) =
            named.zip(big_endian).filter(|it| !Spec::of(it.0).is_big_endian)
        {
            return Err(ReadError::new(
                layout.line,
                format!("big-endian {target} is not supported"),
            ));
        }
        let targets = named.map(|target| vec![target]).unwrap_or_else(|| {
            // A body that cannot be read says so when it is lowered.
            let bodies = functions.iter().filter_map(|(_, it)| Body::parse(it.body().ok()?).ok());
            target::likeliest(&bodies.collect::<Vec<_>>(), big_endian.is_some())
        });
        // Arm's ABIs lay types out in several ways, so it matters that the file names none.
        let is_bare_arm = targets == [Target::Thumb2] && ir.data_layout.is_none();
        ir.system = triple.map_or(if is_bare_arm { "thumb" } else { "" }, |it| it.text);
        ir.is_big_endian = targets.iter().any(|&it| Spec::of(it).is_big_endian);
        Ok(Self { targets, ir, functions, positions })
    }

    /// The target, unless the file has no triple and nothing else in it tells.
    pub fn target(&self) -> Option<Target> {
        self.targets.first().copied().filter(|_| self.targets.len() == 1)
    }

    /// The names of the machine functions, in the file's order.
    pub fn function_names(&self) -> impl Iterator<Item = &str> {
        self.functions.iter().map(|(name, _)| name.as_str())
    }

    /// Whether `other` has the function `name` in the very same words, under the same IR module. The
    /// two are then lowered alike, but for their lines.
    pub fn has_twin(&self, name: &str, other: &Module) -> bool {
        let (Some(&ours), Some(&theirs)) = (self.positions.get(name), other.positions.get(name))
        else {
            return false;
        };
        let ours = self.functions[ours].1.entries().map(|(_, entry)| entry.text);
        let theirs = other.functions[theirs].1.entries().map(|(_, entry)| entry.text);
        ours.eq(theirs) && self.targets == other.targets && self.ir.is_same_as(&other.ir)
    }

    /// One function as it is written, if the file has it.
    pub fn syntax(&self, name: &str) -> Option<Result<syntax::Function, ReadError>> {
        let signature = self.ir.signature(name).unwrap_or_default();
        let unpipelined = self.ir.unpipelined_latches(&signature);
        Some(syntax::Function::read(
            &self.functions[*self.positions.get(name)?].1,
            signature.attributes.text,
            &unpipelined,
        ))
    }

    /// Lowers one function. The result may be ill-formed: see [`pipeproof_ir::verify`].
    pub fn lower(&self, name: &str, options: &Options) -> Result<Function, ReadError> {
        self.lower_and_describe(name, options).map(|lowered| lowered.function)
    }

    /// The same, with what else it could be lowered to.
    pub fn lower_and_describe(&self, name: &str, options: &Options) -> Result<Lowered, ReadError> {
        let [lowered] = lower::versions(&[self.read(name)?], &self.ir, options);
        lowered
    }

    /// The same of this file and of `after`, for less than the cost of each by itself. The two may be
    /// compared only with each other, and in this order. There is nothing if either has a fault, or if
    /// their IR is not the same.
    pub fn lower_pair(
        &self,
        after: &Module,
        name: &str,
        options: &Options,
    ) -> Option<[Lowered; 2]> {
        let is_shared = self.targets == after.targets && self.ir.is_same_as(&after.ir);
        // A line that is not read has another number in each file.
        (is_shared && self.ir.unread.is_none()).then_some(())?;
        let pair = [self.read(name).ok()?, after.read(name).ok()?];
        (pair[0].header.metadata == pair[1].header.metadata).then_some(())?;
        let [before, after] = lower::versions(&pair, &self.ir, options);
        Some([before.ok()?, after.ok()?])
    }

    fn read<'m>(&'m self, name: &'m str) -> Result<MachineFunction<'m>, ReadError> {
        let Some(&position) = self.positions.get(name) else {
            return Err(ReadError::new(0, format!("there is no function {name}")));
        };
        let document = &self.functions[position].1;
        let body = Body::parse(document.body()?)?;
        // A function that has nothing of a target's own means the same on each.
        let is_shared = |opcode: &&str| Spec::all().all(|it| it.tables.opcode(opcode).is_some());
        let is_generic = || body.virtuals.is_empty() && body.opcodes.values().all(is_shared);
        let Some(target) = self.target().or_else(|| is_generic().then(|| self.targets[0])) else {
            let cause = "the target is unknown: give the IR module a `target triple`";
            return Err(ReadError::new(document.line, cause));
        };
        // Its arguments would be inputs of their own, which no other function's correspond to.
        if !name.is_empty() && !self.ir.has_function(name) && self.ir.has_definitions() {
            let cause = format!("the IR module does not define {name}");
            return Err(ReadError::new(document.line, cause));
        }
        let (header, spec) = (Header::read(document)?, Spec::of(target));
        Ok(MachineFunction { name, document, header, body, spec })
    }
}

/// These look like nothing, and to llc are no blanks.
const STRAYS: [(char, &str); 3] = [
    ('\u{a0}', "a no-break space"),
    ('\u{1b}', "a terminal's colour code"),
    ('\u{c}', "a form feed"),
];

fn check_is_text(text: &str) -> Result<(), ReadError> {
    if text.len() > MAX_FILE_BYTES {
        return Err(ReadError::new(0, format!("the file is over {} MiB", MAX_FILE_BYTES >> 20)));
    }
    if text.trim_ascii().is_empty() {
        return Err(ReadError::new(0, "the file is empty"));
    }
    let line_of = |at: usize| text[..at].matches('\n').count() as u32 + 1;
    if let Some(at) = memchr::memchr(0, text.as_bytes()) {
        return Err(ReadError::new(line_of(at), "the file is binary: it holds a NUL byte"));
    }
    let is_in_comment = |at: usize| {
        let start = text[..at].rsplit('\n').next().unwrap_or_default();
        start.contains(';') || start.trim_ascii_start().starts_with('#')
    };
    // In UTF-8, each of these ends with the byte that is its number.
    let [a, b, c] = STRAYS.map(|(stray, _)| stray as u8);
    if memchr::memchr3(a, b, c, text.as_bytes()).is_none() {
        return Ok(());
    }
    for (stray, name) in STRAYS {
        let in_line = |(at, line): (usize, &str)| Some(at + line.find(stray)?);
        if let Some(at) = text::lines(text).filter_map(in_line).find(|&at| !is_in_comment(at)) {
            return Err(ReadError::new(line_of(at), format!("the line holds {name}")));
        }
    }
    Ok(())
}
