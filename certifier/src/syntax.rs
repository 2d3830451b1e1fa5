//! The programs of `proofs/Pipeproof/Semantics`, and the text that `Driver/Parse.lean` reads.
//!
//! Each word ends in a space. A constructor comes before its fields, and a list's length before
//! its items.

use std::fmt::{self, Display, Formatter};

/// The position of an instruction in a program.
pub(crate) type Pc = usize;

pub(crate) struct List<'l, T>(pub(crate) &'l [T]);

impl<T: Display> Display for List<'_, T> {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        write!(f, "{} ", self.0.len())?;
        self.0.iter().try_for_each(|item| write!(f, "{item} "))
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Register {
    pub(crate) number: u32,
    pub(crate) width: u32,
}

impl Display for Register {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        write!(f, "{} {}", self.number, self.width)
    }
}

#[derive(Clone, Copy)]
pub(crate) enum Op {
    /// An operation that needs only a width, by its name in the text.
    Plain(&'static str, u32),
    SignExtend {
        from: u32,
        width: u32,
    },
    Extract {
        low: u32,
        width: u32,
    },
    Concat {
        high: u32,
        low: u32,
    },
    Uninterpreted {
        name: usize,
        width: u32,
    },
}

impl Op {
    pub(crate) fn of<V, const N: usize>(self, operands: [Expr<V>; N]) -> Expr<V> {
        Expr::App(self, operands.into())
    }
}

impl Display for Op {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        match self {
            Self::Plain(name, width) => write!(f, "{name} {width}"),
            Self::SignExtend { from, width } => write!(f, "sext {width} {from}"),
            Self::Extract { low, width } => write!(f, "extract {width} {low}"),
            Self::Concat { high, low } => write!(f, "concat {high} {low}"),
            Self::Uninterpreted { name, width } => write!(f, "uninterpreted {width} {name}"),
        }
    }
}

#[derive(Clone)]
pub(crate) enum Expr<V = Register> {
    Var(V),
    Const(u128),
    App(Op, Vec<Expr<V>>),
}

impl<V: Copy> Expr<V> {
    /// The opposite of one bit.
    pub(crate) fn not(self) -> Self {
        Op::Plain("xor", 1).of([self, Self::Const(1)])
    }

    pub(crate) fn try_substitute<W, E>(
        &self,
        meaning: &mut impl FnMut(V) -> Result<Expr<W>, E>,
    ) -> Result<Expr<W>, E> {
        match self {
            Self::Var(name) => meaning(*name),
            Self::Const(value) => Ok(Expr::Const(*value)),
            Self::App(op, operands) => {
                let operands = operands.iter().map(|operand| operand.try_substitute(meaning));
                Ok(Expr::App(*op, operands.collect::<Result<_, _>>()?))
            }
        }
    }

    pub(crate) fn substitute<W>(&self, mut meaning: impl FnMut(V) -> Expr<W>) -> Expr<W> {
        let Ok(result) =
            self.try_substitute(&mut |name| Ok::<_, std::convert::Infallible>(meaning(name)));
        result
    }

    pub(crate) fn variables(&self) -> Vec<V> {
        match self {
            Self::Var(name) => vec![*name],
            Self::Const(_) => Vec::new(),
            Self::App(_, operands) => operands.iter().flat_map(Self::variables).collect(),
        }
    }
}

impl<V: Display> Display for Expr<V> {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        match self {
            Self::Var(name) => write!(f, "var {name}"),
            Self::Const(value) => write!(f, "const {value}"),
            Self::App(op, operands) => write!(f, "{op} {}", List(operands)),
        }
    }
}

/// That a variable is, or becomes, the value of an expression.
#[derive(Clone)]
pub(crate) struct Equation<V = Register>(pub(crate) V, pub(crate) Expr<V>);

impl<V: Display> Display for Equation<V> {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        write!(f, "{} {}", self.0, self.1)
    }
}

#[derive(Clone, Copy)]
pub(crate) enum Kind {
    Load { bytes: u32, volatile: bool },
    Store { bytes: u32, volatile: bool },
    Call { name: usize },
    Return,
}

impl Display for Kind {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        match *self {
            Self::Load { bytes, volatile } => write!(f, "load {bytes} {}", u8::from(volatile)),
            Self::Store { bytes, volatile } => write!(f, "store {bytes} {}", u8::from(volatile)),
            Self::Call { name } => write!(f, "call {name}"),
            Self::Return => f.write_str("ret"),
        }
    }
}

pub(crate) enum Inst {
    Assign(Equation),
    Undefined(Register),
    Act {
        result: Register,
        kind: Kind,
        alignment: u8,
        guard: Expr,
        operands: Vec<Expr>,
    },
    /// If the condition is clear, the run goes on to `otherwise`, and moves nothing.
    Branch {
        condition: Expr,
        target: Pc,
        moves: Vec<Equation>,
        otherwise: Pc,
    },
    Unreachable,
}

impl Display for Inst {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        match self {
            Self::Assign(equation) => write!(f, "assign {equation}"),
            Self::Undefined(result) => write!(f, "undefined {result}"),
            Self::Act { result, kind, alignment, guard, operands } => {
                write!(f, "act {result} {kind} {alignment} {guard} {}", List(operands))
            }
            Self::Branch { condition, target, moves, otherwise } => {
                write!(f, "branch {condition} {target} {} {otherwise} 0", List(moves))
            }
            Self::Unreachable => f.write_str("unreachable"),
        }
    }
}
