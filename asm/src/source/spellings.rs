//! Thumb instructions that GNU's assembler takes, and llvm-mc takes only in another spelling.

/// The statement in llvm-mc's spelling, if that differs. Each has the same encoding either way.
pub(super) fn respelt(code: &str) -> Option<String> {
    let (mnemonic, operands) = code.trim().split_once(char::is_whitespace)?;
    let (first, rest) = operands.split_once(',').unwrap_or((operands, ""));
    let rest = rest.trim();
    match mnemonic.to_lowercase().as_str() {
        "vpush.w" | "vpop.w" => Some(format!("{} {operands}", mnemonic.split_once('.')?.0)),
        "add.w" | "sub.w" if rest.starts_with('#') && !rest.contains(',') => {
            Some(format!("{mnemonic} {first}, {first}, {rest}"))
        }
        "ldr" | "ldr.w" => Some(format!("{mnemonic} {first}, ={}", rest.strip_prefix("=#")?)),
        _ => None,
    }
}
