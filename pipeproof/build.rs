//! Says what to do when there is no usable Z3, before the linker or the program has to.

use std::env;
use std::path::Path;

const ADVICE: &str = "\
In a checkout, use scripts/cargo or scripts/install, which fetch Z3. Elsewhere, run this first:
  z3=$HOME/.local/share/pipeproof/wheel/z3/lib
  python3 -m pip install --no-deps --target \"${z3%/z3/lib}\" z3-solver==5.1.0.0
  export Z3_NO_PKG_CONFIG=1 Z3_SYS_Z3_VERSION=5.1.0 Z3_LIBRARY_PATH_OVERRIDE=\"$z3\"
  export RUSTFLAGS=\"-C link-arg=-Wl,-rpath,$z3\"";

fn main() {
    for variable in ["DOCS_RS", "Z3_LIBRARY_PATH_OVERRIDE", "Z3_SYS_Z3_VERSION"] {
        println!("cargo::rerun-if-env-changed={variable}");
    }
    let version = |prefix: &str| {
        let part = |name| env::var(format!("DEP_Z3_{prefix}_{name}")).ok()?.parse::<u32>().ok();
        Some((part("MAJOR")?, part("MINOR")?, part("PATCH")?))
    };
    let Some((found, oldest)) = version("VERSION").zip(version("MIN_SUPPORTED")) else { return };
    let show = |(major, minor, patch)| format!("Z3 {major}.{minor}.{patch}");
    let is_set = |variable| env::var_os(variable).is_some();
    // z3-sys reports the oldest version that it supports when it has found none.
    let is_missing = found == oldest
        && !["DOCS_RS", "Z3_LIBRARY_PATH_OVERRIDE", "Z3_SYS_Z3_VERSION"].into_iter().any(is_set)
        && pkg_config::Config::new().cargo_metadata(false).probe("z3").is_err();
    let folder = env::var("Z3_LIBRARY_PATH_OVERRIDE").ok();
    let (level, problem) = if is_missing {
        ("error", "pkg-config finds none".into())
    } else if let Some(folder) = folder.filter(|folder| !Path::new(folder).is_dir()) {
        ("error", format!("Z3_LIBRARY_PATH_OVERRIDE names {folder}, which is no folder"))
    } else if found < oldest {
        // This still links, so `cargo check` and `cargo doc` may as well work.
        ("warning", format!("it will refuse to run with the {} that was found", show(found)))
    } else {
        return;
    };
    println!("cargo::{level}=pipeproof needs {} or later, and {problem}.", show(oldest));
    ADVICE.lines().for_each(|line| println!("cargo::{level}={line}"));
}
