//! Hands each question about a file to the reader of its format.
//!
//! A new format needs a row in [`crate::format`], and a variant here.

use pipeproof_contract::{Comments, Contract, Input};
use pipeproof_ir::{Function, text};

use crate::lowerings::MirFile;
use crate::{Error, Format};

#[derive(Debug)]
pub(crate) enum Reader<'t> {
    Loop(Vec<Function>),
    Mir(Box<MirFile<'t>>, pipeproof_mir::Options),
}

pub(crate) fn parse_loop(source: &str) -> Result<Vec<Function>, Error> {
    text::parse(source)
        .map_err(|fault| Error { span: Some(fault.span), ..Error::new(fault.line, fault.cause) })
}

impl<'t> Reader<'t> {
    pub(crate) fn new(source: &'t str, format: Format) -> Result<Self, Error> {
        match format {
            Format::Loop => parse_loop(source).map(Self::Loop),
            Format::Mir => Ok(Self::Mir(Box::new(MirFile::parse(source)?), <_>::default())),
        }
    }

    pub(crate) fn function_names(&self) -> Vec<String> {
        match self {
            Self::Loop(functions) => functions.iter().map(|it| it.name.to_string()).collect(),
            Self::Mir(file, _) => file.module.function_names().map(String::from).collect(),
        }
    }

    pub(crate) fn assume_pure(&mut self, pattern: String) {
        match self {
            Self::Loop(_) => {}
            Self::Mir(_, options) => options.assume_pure.push(pattern),
        }
    }

    pub(crate) fn target(&self) -> Option<String> {
        match self {
            Self::Loop(_) => None,
            Self::Mir(file, _) => file.module.target().map(|target| target.to_string()),
        }
    }

    /// The contracts in the file's comments, if its format has them.
    pub(crate) fn comments(&self) -> Option<Result<&Comments, Error>> {
        match self {
            Self::Loop(_) | Self::Mir(..) => None,
        }
    }

    /// Whether a contract may say which registers hold results.
    pub(crate) fn takes_returns(&self) -> bool {
        match self {
            Self::Loop(_) | Self::Mir(..) => false,
        }
    }

    /// What a name in a contract stands for in `function`, which this reader has lowered.
    pub(crate) fn input(&self, function: &Function, name: &str) -> Option<Input> {
        match self {
            Self::Loop(_) | Self::Mir(..) => Input::named(function, name),
        }
    }

    /// Lowers a function. The contract is BEFORE's, and the caller applies it afterwards.
    pub(crate) fn lower(
        &self,
        (position, name): (usize, &str),
        _contract: &Contract,
    ) -> Result<crate::Function, Error> {
        match self {
            Self::Loop(functions) => Ok(crate::Function(functions[position].clone(), None)),
            Self::Mir(file, options) => file.lower(name, options),
        }
    }
}
