//! One file.

use std::path::Path;

use pipeproof_contract::{Comments, Contract, Input};
use pipeproof_ir::Function;

use crate::action::Action;
use crate::assembler::{Assembled, Assembler};
use crate::disassembly::{Disassembly, disassemble};
use crate::entries::{self, Entry};
use crate::image::Image;
use crate::lower::{self, graph};
use crate::machine::Machine;
use crate::source::Aliases;
use crate::{Error, Settings};

/// The functions of a file of assembly.
#[derive(Debug)]
pub struct Module {
    pub(crate) machine: &'static Machine,
    pub(crate) image: Image,
    pub(crate) disassembly: Disassembly,
    pub(crate) aliases: Aliases,
    pub(crate) assume_pure: Vec<String>,
    entries: Vec<Entry>,
    comments: Result<Comments, pipeproof_contract::Error>,
}

impl Module {
    /// Assembles `text`. Its `path` says where its includes are, and whether it is preprocessed.
    pub fn read(text: &str, path: &Path, settings: &Settings) -> Result<Self, Error> {
        let text = text.trim_start_matches('\u{feff}');
        let machines = match &settings.target {
            Some(triple) => vec![Machine::named(triple)?],
            None => Machine::guess(text),
        };
        let mut attempts = machines.into_iter().map(|it| Self::read_for(it, text, path, settings));
        let first = attempts.next().expect("there is always a guess");
        let is_good = |it: &Result<Self, _>| it.as_ref().is_ok_and(|it| !it.entries.is_empty());
        if is_good(&first) { first } else { attempts.find(is_good).unwrap_or(first) }
    }

    fn read_for(
        machine: &'static Machine,
        text: &str,
        path: &Path,
        settings: &Settings,
    ) -> Result<Self, Error> {
        let assembler = Assembler::new(machine, path, settings)?;
        let Assembled { expanded, image } = assembler.assemble(text, path)?;
        let mut this = Self {
            disassembly: disassemble(&assembler, &image)?,
            aliases: Aliases::new(text, &expanded, machine),
            machine,
            image,
            assume_pure: Vec::new(),
            entries: Vec::new(),
            comments: Ok(Comments::default()),
        };
        let calls = this.disassembly.iter().filter(|it| matches!(&*it.1.opcode, "BL" | "tBL"));
        let actions = calls.filter_map(|(&at, _)| graph::decode(&this, at).ok()).flatten();
        let called =
            actions.filter_map(|it| if let Action::Enter(to) = it { Some(to) } else { None });
        this.entries =
            entries::find(&this.image, &expanded.code(machine.comment), &called.collect());
        let lines: Vec<_> = this.entries.iter().map(|it| it.lines.clone()).collect();
        this.comments = Comments::read(text, &["//", "/*", machine.comment], &lines);
        Ok(this)
    }

    /// The instruction set.
    pub fn target(&self) -> String {
        self.machine.spec().target.to_string()
    }

    /// In the file's order.
    pub fn function_names(&self) -> impl Iterator<Item = &str> {
        self.entries.iter().map(|it| it.names[0].as_str())
    }

    /// Takes the opcodes that match `pattern` and are not known to be functions of their operands.
    pub fn assume_pure(&mut self, pattern: String) {
        self.assume_pure.push(pattern);
    }

    /// The contracts in its comments.
    pub fn comments(&self) -> Result<&Comments, &pipeproof_contract::Error> {
        self.comments.as_ref()
    }

    /// The positions in `after` of the functions that the one at `position` may have become.
    pub fn counterparts(&self, position: usize, after: &Self) -> Vec<usize> {
        entries::counterparts(&self.entries, position, &after.entries)
    }

    /// `contract` with LLVM's names for the registers of the function at `position`, so that it
    /// means the same in a file that has other aliases.
    pub fn resolve(&self, position: usize, contract: &Contract) -> Result<Contract, Error> {
        let (entry, mut contract) = (&self.entries[position], contract.clone());
        for stated in &mut contract.clauses {
            for name in stated.clause.names_mut() {
                let register = self.aliases.in_function(name, &entry.lines);
                let is_storage = |it: &String| !["xzr", "wzr", "zr", "pc"].contains(&it.as_str());
                *name = register.filter(is_storage).ok_or_else(|| {
                    let cause = format!(
                        "the contract names {name}, which is no register in {}",
                        entry.names[0]
                    );
                    Error::new(stated.line, cause)
                })?;
            }
        }
        Ok(contract)
    }

    /// What a resolved name stands for in a function that was lowered with it in its contract.
    pub fn input(&self, function: &Function, name: &str) -> Option<Input> {
        let register = self.machine.describe(name)?;
        let [field] = &register.fields[..] else { return None };
        let place = Some(field.unit.name());
        let position = function.params.iter().position(|it| it.register == place)?;
        Some(Input { position, bits: field.bits })
    }

    /// Lowers the function at `position` under a resolved contract, whose assumptions are left for
    /// the caller to apply.
    pub fn lower(&self, position: usize, contract: &Contract) -> Function {
        lower::lower(self, &self.entries[position], contract)
    }
}
