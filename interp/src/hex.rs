//! Bits as hexadecimal strings, since readers of JSON round numbers past 53 bits.

use serde::de::Error;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

/// A number that is stored as `"0x2a"`.
pub(crate) struct Hex(pub(crate) u128);

impl Serialize for Hex {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(&format_args!("{:#x}", self.0))
    }
}

impl<'de> Deserialize<'de> for Hex {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let text = String::deserialize(deserializer)?;
        let number = text.strip_prefix("0x").and_then(|hex| u128::from_str_radix(hex, 16).ok());
        number.map(Self).ok_or_else(|| D::Error::custom(format!("{text:?} is not like \"0x2a\"")))
    }
}

pub(crate) fn serialize<S: Serializer>(
    number: &(impl Copy + Into<u128>),
    serializer: S,
) -> Result<S::Ok, S::Error> {
    Hex((*number).into()).serialize(serializer)
}

pub(crate) fn deserialize<'de, D: Deserializer<'de>, N: TryFrom<u128>>(
    deserializer: D,
) -> Result<N, D::Error> {
    let Hex(number) = Hex::deserialize(deserializer)?;
    N::try_from(number).map_err(|_| D::Error::custom(format!("{number:#x} is too large")))
}
