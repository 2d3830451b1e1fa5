//! The sorts of fault. `pipeproof` re-exports them, so a variant may be added but never changed.

use std::fmt;

/// A sort of fault, free of names and numbers. It displays as `fault.kind` of the JSON.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum FaultKind {
    /// The right value, of an earlier iteration.
    StaleValue,
    /// The right value, of a later iteration.
    EarlyValue,
    /// Another value.
    WrongOperand,
    /// No value.
    UndefinedOperand,
    /// A copy of an instruction has another constant.
    ChangedConstant,
    /// A copy of an instruction does something else.
    ChangedOperation,
    /// A copy of an access has another address.
    WrongAddress,
    /// Two volatile accesses are swapped.
    VolatileOrder,
    /// Two stores are swapped.
    StoreStoreOrder,
    /// A load runs ahead of an earlier store.
    StoreLoadOrder,
    /// A store runs ahead of an earlier load.
    LoadStoreOrder,
    /// An iteration is left out.
    LostIteration,
    /// A store is left out.
    LostStore,
    /// A load is left out.
    LostLoad,
    /// A computation is left out.
    LostComputation,
    /// An iteration is added or repeated.
    ExtraIteration,
    /// A store is added or repeated.
    ExtraStore,
    /// A load is added or repeated.
    ExtraLoad,
    /// A computation is added or repeated.
    ExtraComputation,
    /// The next call or return is not BEFORE's.
    WrongEvent,
    /// Two accesses overlap that AFTER's memory operands say are apart.
    MisleadingMemoryOperand,
    /// AFTER has undefined behaviour where BEFORE has none.
    UndefinedBehaviour,
    /// An operation touches what an asynchronous one still has.
    Race,
    /// AFTER is not a valid function.
    IllFormed,
    /// No cause was found.
    Unexplained,
    /// A slot of a buffer that only AFTER has is used again before it is read.
    OverwrittenSlot,
}

impl fmt::Display for FaultKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::StaleValue => "stale-value",
            Self::EarlyValue => "early-value",
            Self::WrongOperand => "wrong-operand",
            Self::UndefinedOperand => "undefined-operand",
            Self::ChangedConstant => "changed-constant",
            Self::ChangedOperation => "changed-operation",
            Self::WrongAddress => "wrong-address",
            Self::VolatileOrder => "volatile-order",
            Self::StoreStoreOrder => "store-store-order",
            Self::StoreLoadOrder => "store-load-order",
            Self::LoadStoreOrder => "load-store-order",
            Self::LostIteration => "lost-iteration",
            Self::LostStore => "lost-store",
            Self::LostLoad => "lost-load",
            Self::LostComputation => "lost-computation",
            Self::ExtraIteration => "extra-iteration",
            Self::ExtraStore => "extra-store",
            Self::ExtraLoad => "extra-load",
            Self::ExtraComputation => "extra-computation",
            Self::WrongEvent => "wrong-event",
            Self::MisleadingMemoryOperand => "misleading-memory-operand",
            Self::UndefinedBehaviour => "undefined-behaviour",
            Self::Race => "race",
            Self::IllFormed => "ill-formed",
            Self::OverwrittenSlot => "overwritten-slot",
            Self::Unexplained => "unexplained",
        })
    }
}
