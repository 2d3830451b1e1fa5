//! The loads and stores of an IR function, and those that its `memcpy` and the like may become.

use rustc_hash::FxHashMap;

use super::Operand;
use super::body::{Body, Statement};
use crate::text;

#[derive(Debug)]
pub(crate) struct Access<'a> {
    pub(crate) pointer: Operand<'a>,
    pub(crate) block: &'a str,
    pub(crate) stores: bool,
    /// How many it touches, if that is known.
    pub(crate) bytes: Option<u64>,
    pub(crate) tbaa: Option<&'a str>,
    /// Its `!alias.scope` and its `!noalias`.
    pub(crate) lists: [Option<&'a str>; 2],
    pub(crate) is_invariant: bool,
    /// It is a call, which llc cuts into pieces as it likes.
    pub(crate) is_call: bool,
    /// The other pointer of a `memcpy`.
    pub(crate) opposite: Option<Operand<'a>>,
}

/// By the names of their pointers.
pub(super) type Accesses<'a> = FxHashMap<String, Vec<Access<'a>>>;

impl<'a> Body<'a> {
    pub(crate) fn accesses(&self) -> &Accesses<'a> {
        self.accesses.get_or_init(|| {
            let mut all = Accesses::default();
            for access in self.statements.iter().flat_map(|it| self.made_by(it)) {
                all.entry(access.pointer.name()).or_default().push(access);
            }
            all
        })
    }

    /// Whether types or scopes may keep some two of its accesses apart.
    pub(crate) fn has_several_classes(&self) -> bool {
        let all = || self.accesses().values().flatten();
        let mut types = all().filter_map(|it| it.tbaa);
        all().any(|it| it.lists != [None; 2])
            || types.next().is_some_and(|first| types.any(|it| it != first))
    }

    /// Of each volatile or atomic access, the name of its pointer and whether it stores. There is
    /// nothing if they are not known, as those that a volatile `memcpy` becomes are not.
    pub(crate) fn ordered_accesses(&self) -> Option<Vec<(String, bool)>> {
        let is_ordered = |text: &str| ["volatile ", "atomic "].iter().any(|it| text.contains(it));
        let is_ordered_call =
            |line: &str| line.contains("@llvm.mem") && !line.contains("i1 false)");
        let body = self.signature.body;
        if body.contains("@llvm.mem") && body.lines().any(is_ordered_call) {
            return None;
        } else if !is_ordered(body) {
            return Some(Vec::new());
        }
        let access =
            |it: &Statement| Some((Operand::new(it.address()?).name(), it.opcode == "store"));
        let ordered = self.statements.iter().filter(|it| is_ordered(it.operands));
        self.obstacle.is_none().then(|| ordered.filter_map(access).collect())
    }

    fn made_by(&self, statement: &Statement<'a>) -> Vec<Access<'a>> {
        let access = |pointer, stores, bytes: Option<u64>| Access {
            pointer: Operand::new(pointer),
            block: statement.block,
            stores,
            bytes,
            tbaa: statement.attachment("!tbaa"),
            lists: ["!alias.scope", "!noalias"].map(|it| statement.attachment(it)),
            is_invariant: statement.attachment("!invariant.load").is_some(),
            is_call: statement.is_call(),
            opposite: None,
        };
        if let Some(pointer) = statement.address() {
            let typed =
                statement.operands.trim_start_matches("atomic ").trim_start_matches("volatile ");
            return vec![access(pointer, statement.opcode == "store", self.stored_size(typed))];
        }
        if let Some(call) = statement.call().filter(|it| is_masked(it.callee)) {
            let stores = call.callee.contains("store");
            let typed = if stores { call.arguments } else { call.returns };
            let bytes = typed.find('<').and_then(|at| self.stored_size(&typed[at..]));
            let pointers = text::items(call.arguments).filter(|it| it.starts_with("ptr "));
            return pointers.map(|it| access(without_attributes(it), stores, bytes)).collect();
        }
        let call = statement.call().filter(|it| it.callee.starts_with("llvm.mem"));
        let arguments = Vec::from_iter(call.iter().flat_map(|it| text::items(it.arguments)));
        let length = arguments.get(2).and_then(|it| it.rsplit(' ').next()?.parse().ok());
        let pointers = arguments.iter().zip([true, false]).filter(|it| it.0.starts_with("ptr "));
        let mut accesses = Vec::from_iter(
            pointers.map(|(it, stores)| access(without_attributes(it), stores, length)),
        );
        if let [to, from] = &mut accesses[..]
            && call.is_some_and(|it| it.callee.starts_with("llvm.memcpy"))
        {
            (to.opposite, from.opposite) = (Some(from.pointer), Some(to.pointer));
        }
        accesses
    }

    /// The bytes of the scalar or the vector whose type `typed` starts with, less any padding.
    fn stored_size(&self, typed: &str) -> Option<u64> {
        let (count, element) = match text::bracketed(typed).filter(|_| typed.starts_with('<')) {
            Some((vector, _)) => vector.split_once(" x ")?,
            None => ("1", typed),
        };
        let bits = match text::name(element).0 {
            "half" | "bfloat" => 16,
            "float" => 32,
            "double" => 64,
            "fp128" | "ppc_fp128" => 128,
            "ptr" => self.pointer_bits.into(),
            name => name.strip_prefix('i')?.parse::<u64>().ok()?,
        };
        Some(bits.checked_mul(count.parse().ok()?)?.div_ceil(8))
    }
}

/// Selection makes a plain access of one whose mask it finds to be all ones.
pub(super) fn is_masked(callee: &str) -> bool {
    ["llvm.masked.", "llvm.vp."].iter().any(|it| callee.starts_with(it))
}

/// The pointer that an argument ends in.
fn without_attributes(argument: &str) -> &str {
    let starts = [" %", " @", " getelementptr"];
    let start =
        text::find_outside(argument, |at| starts.iter().any(|it| at.starts_with(it.as_bytes())));
    start.map_or(argument, |at| &argument[at + 1..])
}
