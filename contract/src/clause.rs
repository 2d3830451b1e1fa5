//! One line of a contract.

use std::fmt;

use pipeproof_ir::Relation;

/// One promise.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Clause {
    /// Each of these inputs is a pointer as if it had C's `restrict`.
    Noalias(Vec<String>),
    /// Only these registers hold results.
    Returns(Vec<String>),
    /// An input passes a test.
    Assume(Assumption),
}

/// A test that an input passes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Assumption {
    /// The input.
    pub name: String,
    /// The test.
    pub test: Test,
}

/// A test of a signed number.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Test {
    /// It stands in this relation, which is not an unsigned one, to a number.
    Compare(Relation, i64),
    /// It is `remainder` more than a multiple of `modulus`.
    Congruent {
        /// At least 1.
        modulus: u32,
        /// Less than the modulus.
        remainder: u32,
    },
}

/// Each comes before any that it starts with.
const RELATIONS: [(&str, Relation); 6] = [
    ("==", Relation::Eq),
    ("!=", Relation::Ne),
    ("<=", Relation::Sle),
    (">=", Relation::Sge),
    ("<", Relation::Slt),
    (">", Relation::Sgt),
];

impl Clause {
    /// Reads what follows `keyword`, which is also the name of a flag. The error is a cause.
    pub fn parse(keyword: &str, text: &str) -> Result<Self, String> {
        let text = text.trim();
        match keyword {
            "noalias" => names(text).map(Self::Noalias),
            "returns" if text == "none" => Ok(Self::Returns(Vec::new())),
            "returns" => names(text).map(Self::Returns),
            "assume" => assumption(text).map(Self::Assume),
            _ => Err(format!("expected `noalias`, `returns` or `assume`, found `{keyword}`")),
        }
    }

    /// The inputs or registers that it speaks of.
    pub fn names_mut(&mut self) -> &mut [String] {
        match self {
            Self::Noalias(names) | Self::Returns(names) => names,
            Self::Assume(assumption) => std::slice::from_mut(&mut assumption.name),
        }
    }
}

fn is_name(text: &str) -> bool {
    let bare = text.strip_prefix('%').unwrap_or(text);
    !bare.is_empty() && bare.chars().all(|it| it.is_alphanumeric() || "_.$".contains(it))
}

fn names(text: &str) -> Result<Vec<String>, String> {
    let name = |word: &str| match word.trim() {
        word if is_name(word) => Ok(word.to_string()),
        _ => Err(format!("expected names with commas between them, found `{text}`")),
    };
    text.split(',').map(name).collect()
}

fn number(text: &str) -> Option<i64> {
    let text = text.trim();
    let (sign, magnitude) = text.strip_prefix('-').map_or((1, text), |rest| (-1, rest));
    let (radix, digits) = magnitude.strip_prefix("0x").map_or((10, magnitude), |rest| (16, rest));
    i64::try_from(sign * i128::from(u64::from_str_radix(digits, radix).ok()?)).ok()
}

fn assumption(text: &str) -> Result<Assumption, String> {
    let misspelt =
        || format!("expected a condition such as `n >= 1` or `n % 2 == 0`, found `{text}`");
    let split = |&(sign, relation)| text.split_once(sign).map(|sides| (relation, sides));
    let (relation, (left, right)) = RELATIONS.iter().find_map(split).ok_or_else(misspelt)?;
    let (left, right) = (left.trim(), number(right).ok_or_else(misspelt)?);
    if is_name(left) {
        return Ok(Assumption { name: left.into(), test: Test::Compare(relation, right) });
    }
    let (name, modulus) = left.rsplit_once('%').ok_or_else(misspelt)?;
    let modulus = number(modulus).and_then(|it| u32::try_from(it).ok());
    let modulus = modulus.filter(|_| relation == Relation::Eq && is_name(name.trim()));
    let modulus = modulus.ok_or_else(misspelt)?;
    match u32::try_from(right) {
        Ok(remainder) if remainder < modulus => Ok(Assumption {
            name: name.trim().into(),
            test: Test::Congruent { modulus, remainder },
        }),
        _ => Err(format!("no number leaves a remainder of {right} when divided by {modulus}")),
    }
}

impl fmt::Display for Assumption {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.test {
            Test::Compare(relation, number) => {
                let sign = RELATIONS.iter().find(|it| it.1 == relation).map_or("?", |it| it.0);
                write!(f, "{} {sign} {number}", self.name)
            }
            Test::Congruent { modulus, remainder } => {
                write!(f, "{} % {modulus} == {remainder}", self.name)
            }
        }
    }
}

/// As it is written after `pipeproof:`.
impl fmt::Display for Clause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Noalias(names) => write!(f, "noalias {}", names.join(", ")),
            Self::Returns(names) if names.is_empty() => f.write_str("returns none"),
            Self::Returns(names) => write!(f, "returns {}", names.join(", ")),
            Self::Assume(assumption) => write!(f, "assume {assumption}"),
        }
    }
}
