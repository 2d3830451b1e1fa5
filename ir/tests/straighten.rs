//! What if-conversion and the promotion of staging buffers must leave alone.

use pipeproof_ir::{Aliasing, Base, Cfg, Function, straightened, text};

fn function(body: &str) -> Function {
    let header = "func @f(%p: ptr, %q: ptr, %c: i1) {";
    text::parse(&format!("{header}\n{}\n}}", body.replace(';', "\n"))).unwrap().remove(0)
}

#[test]
fn a_branch_is_converted_only_if_its_arm_can_be_guarded() {
    let is_converted = |declaration: &str, condition: &str, arm: &str| {
        let body =
            format!("{declaration}; br {condition}, arm, join; arm:; {arm}; jump join; join:; ret");
        let original = function(&body);
        straightened(&original, &original)[0] != original
    };
    let store = "store i32 [%p], 0";
    assert!(is_converted("", "%c", store));
    assert!(!is_converted("", "undef", store));
    assert!(!is_converted("", "%c", "call @g()"));
    assert!(!is_converted("apart a, b within arm", "%c", "store i32 [%p], 0 tags(a)"));
}

#[test]
fn a_buffer_is_promoted_only_if_its_accesses_are_plain_and_alike() {
    let is_promoted = |before: &str, load: &str| {
        let after =
            function(&format!("private @ring size 8; store i32 [@ring], 1; %v = {load}; ret"));
        straightened(&function(before), &after)[1] != after
    };
    let plain = "load i32 [@ring]";
    assert!(is_promoted("ret", plain));
    for load in ["load i32 [@ring] volatile", "load i32 [@ring] align 4", "load i8 [@ring]"] {
        assert!(!is_promoted("ret", load), "{load}");
    }
    assert!(!is_promoted("private @ring size 8; ret", plain));
    assert!(!is_promoted("store ptr [%p], undef; ret", plain));
}

/// If-conversion drops such an input, and must not make an alias fact stronger by that.
#[test]
fn a_pointer_is_not_based_on_a_phi_input_that_no_run_takes() {
    let function =
        function("jump a; a:; jump b; b:; %x = phi ptr [a: %p, entry: %q]; store i32 [%x], 1; ret");
    let cfg = Cfg::new(&function);
    let (site, _) = function.insts(cfg.order()[2]).next().unwrap();
    let only = [Base::Param(function.params[0].value)];
    assert_eq!(Aliasing::new(&function, &cfg).bases(site), Some(&only[..]));
}
