//! Hands each question about a file to the reader of its format.
//!
//! A new format needs a row in [`crate::format`], and a variant here.

use std::path::Path;

use pipeproof_contract::{Comments, Contract, Input};
use pipeproof_ir::{Function, text};

use crate::lowerings::MirFile;
use crate::{Assembler, Error, Format};

#[derive(Debug)]
pub(crate) enum Reader<'t> {
    Assembly(Box<pipeproof_asm::Module>),
    Loop(Vec<Function>),
    Mir(Box<MirFile<'t>>, pipeproof_mir::Options),
    Mlir(Box<pipeproof_mlir::Module>),
}

pub(crate) fn parse_loop(source: &str) -> Result<Vec<Function>, Error> {
    check_line_ends(source)?;
    text::parse(source)
        .map_err(|fault| Error { span: Some(fault.span), ..Error::new(fault.line, fault.cause) })
}

/// Some tools end a line, and so a comment, at a carriage return, and others do not.
fn check_line_ends(source: &str) -> Result<(), Error> {
    let is_alone =
        |&at: &usize| !matches!(source.as_bytes().get(at + 1), None | Some(b'\r' | b'\n'));
    let Some(at) = memchr::memchr_iter(b'\r', source.as_bytes()).find(is_alone) else {
        return Ok(());
    };
    let line = source[..at].matches('\n').count() as u32 + 1;
    let cause =
        "a carriage return (CR) has no line feed after it: save the file with LF or CRLF line ends";
    Err(Error { span: Some(at..at + 1), ..Error::new(line, cause) })
}

impl<'t> Reader<'t> {
    pub(crate) fn new(source: &'t str, format: Format) -> Result<Self, Error> {
        match format {
            Format::Assembly => Self::assemble(source, Path::new("input.s"), &<_>::default()),
            Format::Loop => parse_loop(source).map(Self::Loop),
            Format::Mir => {
                check_line_ends(source)?;
                Ok(Self::Mir(Box::new(MirFile::parse(source)?), <_>::default()))
            }
            Format::Mlir => {
                check_line_ends(source)?;
                Ok(Self::Mlir(Box::new(pipeproof_mlir::Module::parse(source)?)))
            }
        }
    }

    pub(crate) fn assemble(
        source: &str,
        path: &Path,
        assembler: &Assembler,
    ) -> Result<Self, Error> {
        check_line_ends(source)?;
        let module = pipeproof_asm::Module::read(source, path, assembler);
        module.map(|it| Self::Assembly(Box::new(it))).map_err(|it| Error::new(it.line, it.cause))
    }

    pub(crate) fn function_names(&self) -> Vec<String> {
        match self {
            Self::Assembly(module) => module.function_names().map(String::from).collect(),
            Self::Loop(functions) => functions.iter().map(|it| it.name.to_string()).collect(),
            Self::Mir(file, _) => file.module.function_names().map(String::from).collect(),
            Self::Mlir(module) => module.function_names().map(String::from).collect(),
        }
    }

    pub(crate) fn assume_pure(&mut self, pattern: String) {
        match self {
            Self::Assembly(module) => module.assume_pure(pattern),
            Self::Loop(_) | Self::Mlir(_) => {}
            Self::Mir(_, options) => options.assume_pure.push(pattern),
        }
    }

    pub(crate) fn take_as_arbitrary(&mut self, registers: Vec<String>) {
        if let Self::Mir(_, options) = self {
            (options.arbitrary, options.is_reduced_test) = (registers, true);
        }
    }

    pub(crate) fn target(&self) -> Option<String> {
        match self {
            Self::Assembly(module) => Some(module.target()),
            Self::Loop(_) => None,
            Self::Mir(file, _) => file.module.target().map(|target| target.to_string()),
            Self::Mlir(module) => module.target().map(String::from),
        }
    }

    /// The contracts in the file's comments, if its format has them.
    pub(crate) fn comments(&self) -> Option<Result<&Comments, Error>> {
        match self {
            Self::Assembly(module) => Some(module.comments().map_err(|it| it.clone().into())),
            Self::Loop(_) | Self::Mir(..) => None,
            Self::Mlir(module) => Some(module.comments().map_err(|it| it.clone().into())),
        }
    }

    /// Whether a contract names registers, which every function has and some of which hold results.
    pub(crate) fn names_registers(&self) -> bool {
        matches!(self, Self::Assembly(_))
    }

    /// The contract of the function at `position`, in names that do not depend on this file.
    pub(crate) fn resolve(&self, position: usize, contract: &Contract) -> Result<Contract, Error> {
        let Self::Assembly(module) = self else { return Ok(contract.clone()) };
        module.resolve(position, contract).map_err(|it| Error::new(it.line, it.cause))
    }

    /// The functions of `after` that the one at `position` may have become, if names may change.
    pub(crate) fn counterparts(&self, position: usize, after: &Reader) -> Option<Vec<usize>> {
        let (Self::Assembly(before), Reader::Assembly(after)) = (self, after) else { return None };
        Some(before.counterparts(position, after))
    }

    /// Whether `after` has the function `name` in the same words, and would lower it alike.
    pub(crate) fn has_twin(&self, name: &str, after: &Reader) -> bool {
        matches!((self, after), (Self::Mir(before, ours), Reader::Mir(after, theirs))
            if ours == theirs && before.module.has_twin(name, &after.module))
    }

    /// The function `name` of both, where it saves work to lower the two together.
    pub(crate) fn lower_pair(&self, name: &str, after: &Reader) -> Option<[crate::Function; 2]> {
        match (self, after) {
            (Self::Mir(before, ours), Reader::Mir(after, theirs)) if ours == theirs => {
                before.lower_pair(after, name, ours)
            }
            _ => None,
        }
    }

    /// What a name in a contract stands for in `function`, which this reader has lowered.
    pub(crate) fn input(&self, function: &Function, name: &str) -> Option<Input> {
        match self {
            Self::Assembly(module) => module.input(function, name),
            Self::Loop(_) | Self::Mir(..) | Self::Mlir(_) => Input::named(function, name),
        }
    }

    /// Lowers a function. The contract is BEFORE's, and the caller applies it afterwards.
    pub(crate) fn lower(
        &self,
        (position, name): (usize, &str),
        contract: &Contract,
    ) -> Result<crate::Function, Error> {
        match self {
            Self::Assembly(module) => Ok(crate::Function(module.lower(position, contract), None)),
            Self::Loop(functions) => Ok(crate::Function(functions[position].clone(), None)),
            Self::Mir(file, options) => file.lower(name, options),
            Self::Mlir(module) => crate::mlir::lower(module, position),
        }
    }
}
