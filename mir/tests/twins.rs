//! A function that is the same text in two files is lowered once, so "the same" has to be strict.

use pipeproof_mir::Module;

const FILE: &str = r#"--- |
  target triple = "aarch64"
  @g = global i32 0
  define void @other() {
    ret void
  }
  define void @f() {
    ret void
  }
...
---
name: other
body: |
  bb.0:
    RET_ReallyLR
...
---
name: f
alignment: 4
body: |
  bb.0:
    %0:gpr32 = MOVi32imm 7
    RET_ReallyLR
...
"#;

fn is_twin_with(from: &str, to: &str) -> bool {
    let edited = FILE.replacen(from, to, 1);
    assert_ne!(edited, FILE);
    Module::parse(FILE).unwrap().has_twin("f", &Module::parse(&edited).unwrap())
}

#[test]
fn another_machine_function_may_change() {
    assert!(is_twin_with("    RET_ReallyLR", "    HINT 0\n    RET_ReallyLR"));
}

#[test]
fn its_body_its_header_and_the_ir_may_not() {
    assert!(!is_twin_with("MOVi32imm 7", "MOVi32imm 8"));
    assert!(!is_twin_with("alignment: 4", "alignment: 8"));
    assert!(!is_twin_with("alignment: 4\n", ""));
    assert!(!is_twin_with("global i32 0", "global i32 1"));
    assert!(!is_twin_with("name: f", "name: h"));
}
