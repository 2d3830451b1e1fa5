//! Functions, and the files that hold them.

use std::collections::HashMap;
use std::fmt;
use std::path::Path;
use std::str::FromStr;
use std::sync::Arc;

use pipeproof_contract::{Clause, Contract};

use crate::lowerings::Lowerings;
use crate::reader::{Reader, parse_loop};
use crate::{Assembler, Error, Format, Options, Verdict, route};

/// One function, ready to be validated. It displays as `.loop` text, and parses from it.
#[derive(Clone, Debug)]
pub struct Function(pub(crate) pipeproof_ir::Function, pub(crate) Option<Arc<Lowerings>>);

impl Function {
    /// Its name.
    pub fn name(&self) -> &str {
        &self.0.name
    }

    /// How many basic blocks it has.
    pub fn block_count(&self) -> usize {
        self.0.blocks.len()
    }
}

impl fmt::Display for Function {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl FromStr for Function {
    type Err = Error;

    /// Reads `.loop` text that holds exactly one function.
    fn from_str(source: &str) -> Result<Self, Error> {
        match <[_; 1]>::try_from(parse_loop(source)?) {
            Ok([only]) => Ok(Self(only, None)),
            Err(all) => Err(Error::new(all.get(1).map_or(0, |f| f.line), "expected one function")),
        }
    }
}

/// The functions of one file.
///
/// ```
/// # use pipeproof_verdict as pipeproof;
/// use pipeproof::{Format, Module};
///
/// let module = Module::parse("func @first() {\n ret\n}\nfunc @second() {\n ret\n}", Format::Loop)?;
/// assert_eq!(module.function_names(), ["first", "second"]);
/// assert!(module.function("second").is_some_and(|function| function.is_ok()));
/// # Ok::<(), pipeproof::Error>(())
/// ```
#[derive(Debug)]
pub struct Module<'t> {
    names: Vec<String>,
    positions: HashMap<String, usize>,
    pub(crate) reader: Reader<'t>,
}

impl<'t> Module<'t> {
    /// Reads a file's text. The bodies of MIR functions are read only when they are asked for.
    pub fn parse(source: &'t str, format: Format) -> Result<Self, Error> {
        Reader::new(source, format).map(Self::new)
    }

    /// Reads assembly. `path` need not exist: its folder is where includes are looked for, and the
    /// extension `.S` asks for the C preprocessor.
    pub fn assemble(source: &str, path: &Path, assembler: &Assembler) -> Result<Self, Error> {
        Reader::assemble(source, path, assembler).map(Self::new)
    }

    fn new(reader: Reader<'t>) -> Self {
        let names = reader.function_names();
        Self { positions: names.iter().cloned().zip(0..).collect(), names, reader }
    }

    /// Takes the MIR opcodes that match `pattern`, in which `*` and `?` are wildcards, to depend on
    /// their operands alone and to do nothing else. It applies only to those that are not known.
    pub fn assume_pure(&mut self, pattern: impl Into<String>) {
        self.reader.assume_pure(pattern.into());
    }

    pub(crate) fn take_as_arbitrary(&mut self, registers: Vec<String>) {
        self.reader.take_as_arbitrary(registers);
    }

    /// The name of the instruction set, if the file has one and tells.
    pub fn target(&self) -> Option<String> {
        self.reader.target()
    }

    /// The names of the functions, in the file's order.
    pub fn function_names(&self) -> &[String] {
        &self.names
    }

    /// The function with this name, if there is one.
    pub fn function(&self, name: &str) -> Option<Result<Function, Error>> {
        let lower = |position| {
            let contract = self.contract(position, &<_>::default())?;
            self.lower(position, &self.reader.resolve(position, &contract)?)
        };
        self.position(name).map(lower)
    }

    pub(crate) fn position(&self, name: &str) -> Option<usize> {
        self.positions.get(name).copied()
    }

    /// The position in `after` of what the function at `position` has become, if anything.
    pub(crate) fn counterpart(
        &self,
        position: usize,
        after: &Module,
    ) -> Result<Option<usize>, Error> {
        let name = &self.names[position];
        match self.reader.counterparts(position, &after.reader).as_deref() {
            None => Ok(after.position(name)),
            Some(found @ ([] | [_])) => Ok(found.first().copied()),
            Some(several) => {
                let names: Vec<_> = several.iter().map(|&it| after.names[it].as_str()).collect();
                let cause = format!("each of {} may stand for {name}", names.join(" and "));
                Err(Error::new(0, format_args!("{cause}: give one of them its name")))
            }
        }
    }

    pub(crate) fn lower(&self, position: usize, contract: &Contract) -> Result<Function, Error> {
        self.reader.lower((position, &self.names[position]), contract)
    }

    /// All that covers the function at `position`: the file's comments, its own, and `flags`.
    pub(crate) fn contract(&self, position: usize, flags: &Contract) -> Result<Contract, Error> {
        let comments = self.reader.comments().transpose()?;
        let of_file = comments.map(|it| it.of_file().clone()).unwrap_or_default();
        let own = comments.map(|it| it.of_function(position)).unwrap_or_default();
        let contract =
            self.narrow(of_file, position).and(&own).and(&self.narrow(flags.clone(), position));
        match contract.clauses.iter().find(|it| matches!(it.clause, Clause::Returns(_))) {
            Some(stated) if !self.reader.names_registers() => {
                Err(Error::new(stated.line, "`returns` is only for assembly"))
            }
            _ => Ok(contract),
        }
    }

    /// Leaves out of a contract for the whole file the inputs that only other functions have.
    fn narrow(&self, mut shared: Contract, position: usize) -> Contract {
        if shared.clauses.is_empty() || self.names.len() == 1 || self.reader.names_registers() {
            return shared;
        }
        let lower = |position| self.lower(position, &<_>::default()).ok();
        let has = |function: &Function, name: &str| self.reader.input(&function.0, name).is_some();
        let Some(own) = lower(position) else { return shared };
        let belongs = |name: &String| {
            has(&own, name) || !(0..self.names.len()).filter_map(lower).any(|it| has(&it, name))
        };
        shared.clauses.retain_mut(|it| match &mut it.clause {
            Clause::Noalias(names) => {
                names.retain(belongs);
                true
            }
            Clause::Assume(assumption) => belongs(&assumption.name),
            Clause::Returns(_) => true,
        });
        shared
    }

    /// Validates this module's function `name` against the one of that name in `after`, if this
    /// module has it. It is refuted if `after` does not.
    pub fn validate(&self, after: &Module, name: &str, options: &Options) -> Option<Verdict> {
        route::decide(self, after, name, options).map(|decision| decision.verdict)
    }
}
