//! Names the library, so that a program does not record the path that it was linked from.

fn main() {
    if std::env::var("CARGO_CFG_TARGET_OS").is_ok_and(|it| it == "linux") {
        println!("cargo::rustc-cdylib-link-arg=-Wl,-soname,libpipeproof_c.so");
    }
}
