//! Which Z3 was linked.

/// The oldest Z3 that the bindings support. An older one links, and then misreads their enums.
const OLDEST: [u32; 3] = [4, 13, 3];

/// The Z3 that was linked is too old to trust.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error(
    "{found} is too old: pipeproof needs Z3 {}.{}.{} or later. Rebuild with `scripts/cargo`, \
     which fetches one, or point PKG_CONFIG_PATH at a newer Z3",
    OLDEST[0], OLDEST[1], OLDEST[2]
)]
pub struct UnsupportedSolver {
    found: String,
}

/// The name and version of the solver in use, such as `Z3 5.1.0.0`.
pub fn solver_version() -> Result<String, UnsupportedSolver> {
    supported(z3::full_version())
}

fn supported(full_version: &str) -> Result<String, UnsupportedSolver> {
    let is_number = |word: &&str| word.starts_with(|c: char| c.is_ascii_digit());
    let number = full_version.split(' ').find(is_number).unwrap_or(full_version);
    let parts: Vec<u32> = number.split('.').map_while(|part| part.parse().ok()).collect();
    let found = format!("Z3 {number}");
    if parts[..] >= OLDEST[..] { Ok(found) } else { Err(UnsupportedSolver { found }) }
}

#[cfg(test)]
mod tests {
    use super::supported;

    #[test]
    fn an_old_z3_is_refused() {
        assert_eq!(supported("Z3 4.13.3.0").unwrap(), "Z3 4.13.3.0");
        assert_eq!(supported("5.1.0.0 abcdef").unwrap(), "Z3 5.1.0.0");
        assert!(supported("Z3 4.8.12.0").unwrap_err().to_string().contains("scripts/cargo"));
        assert!(supported("Z3 4.13.2.0").is_err() && supported("unreadable").is_err());
    }
}
