//! The loads and stores of an IR function.

use rustc_hash::FxHashMap;

use super::Operand;
use super::body::{Body, Statement};

#[derive(Debug)]
pub(crate) struct Access<'a> {
    pub(crate) pointer: Operand<'a>,
    pub(crate) block: &'a str,
    pub(crate) stores: bool,
    /// Its width, if its type can be laid out.
    pub(crate) bytes: Option<u64>,
    pub(crate) tbaa: Option<&'a str>,
    /// Its `!alias.scope` and its `!noalias`.
    pub(crate) lists: [Option<&'a str>; 2],
    pub(crate) is_invariant: bool,
}

/// By the names of their pointers.
pub(super) type Accesses<'a> = FxHashMap<String, Vec<Access<'a>>>;

impl<'a> Body<'a> {
    pub(crate) fn accesses(&self) -> &Accesses<'a> {
        self.accesses.get_or_init(|| {
            let mut all = Accesses::default();
            for access in self.statements.iter().filter_map(|it| self.access(it)) {
                all.entry(access.pointer.name()).or_default().push(access);
            }
            all
        })
    }

    fn access(&self, statement: &Statement<'a>) -> Option<Access<'a>> {
        let pointer = Operand::new(statement.address()?);
        let typed =
            statement.operands.trim_start_matches("atomic ").trim_start_matches("volatile ");
        let layout = self.module.layout(typed, self.pointer_bits);
        Some(Access {
            pointer,
            block: statement.block,
            stores: statement.opcode == "store",
            bytes: layout.map(|(it, _)| it.size),
            tbaa: statement.attachment("!tbaa"),
            lists: ["!alias.scope", "!noalias"].map(|it| statement.attachment(it)),
            is_invariant: statement.attachment("!invariant.load").is_some(),
        })
    }
}
