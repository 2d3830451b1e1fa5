//! Which variables a pointer from outside a function may lead to. Only a witness goes by this, so to
//! miss a way in which an address gets out costs no more than that.

use super::Module;
use crate::text;

impl Module<'_> {
    /// Whether only this module can name the variable `name`, and is not seen to give its address out.
    pub(crate) fn is_unshared(&self, name: &str) -> bool {
        let names = || self.text.lines().flat_map(given_out);
        let find = || names().map(|it| text::unescaped(it).into()).collect();
        let is_local = |text| matches!(text::word(text).0, "internal" | "private");
        self.globals.get(name).is_some_and(|it| is_local(it.text))
            && !self.given_out.get_or_init(find).contains(name)
    }
}

/// The globals whose addresses a line of the module passes, stores, returns or puts in another.
fn given_out(line: &str) -> impl Iterator<Item = &str> {
    let line = line.trim_ascii_start();
    let (first, rest) = text::word(line);
    let operands = match first {
        "store" => text::items(rest).next().unwrap_or_default(),
        "ret" => rest,
        _ if line.contains("@llvm.") => "",
        _ if first.starts_with('@') => rest,
        _ if line.split(' ').any(|it| matches!(it, "call" | "invoke")) => line,
        _ => "",
    };
    text::names(operands, '@')
}
