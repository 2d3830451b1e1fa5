//! What machine files and schedule files share.

use std::ops::{Range, RangeInclusive};

use serde::Deserialize;
use serde::de::DeserializeOwned;
use toml::Spanned;

/// The version of both formats.
pub(crate) const VERSION: u32 = 1;

/// Why a machine or a schedule was refused.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{cause}")]
pub struct FileError {
    /// The bytes at fault.
    pub span: Range<usize>,
    /// What is wrong.
    pub cause: String,
}

pub(crate) fn fault<T, U>(at: &Spanned<T>, cause: impl Into<String>) -> Result<U, FileError> {
    Err(FileError { span: at.span(), cause: cause.into() })
}

/// Reads the version first, so that a later format is not blamed for its new fields.
pub(crate) fn read<T: DeserializeOwned>(text: &str) -> Result<T, FileError> {
    #[derive(Deserialize)]
    struct Versioned {
        version: Spanned<u32>,
    }
    let convert = |error: toml::de::Error| FileError {
        span: error.span().unwrap_or(0..0),
        cause: error.message().trim_end().to_owned(),
    };
    let Versioned { version } = toml::from_str(text).map_err(convert)?;
    if *version.get_ref() != VERSION {
        return fault(&version, format!("only version {VERSION} can be read"));
    }
    toml::from_str(text).map_err(convert)
}

pub(crate) fn within(
    number: &Spanned<u32>,
    what: &str,
    range: RangeInclusive<u32>,
) -> Result<u32, FileError> {
    if range.contains(number.get_ref()) {
        return Ok(*number.get_ref());
    }
    fault(number, format!("{what} must be from {} to {}", range.start(), range.end()))
}
