//! The passes that the readers and the transformations share.

use std::collections::BTreeSet;

use pipeproof_ir::text::{parse, print};
use pipeproof_ir::{
    Aliasing, Base, Block, Builder, Cfg, Flow, Forwarding, Function, Merged, Value, Variables,
    remove_dead_code, remove_dead_code_except, verify,
};

/// `%i` is needed, `%idle` feeds only itself, and `%same` is always `%n`.
const LOOP: &str = "func @f(%n: i64, %p: ptr, %q: ptr) {
entry:
  jump body
body:
  %i = phi i64 [entry: 0, body: %next]
  %idle = phi i64 [entry: 0, body: %later]
  %same = phi i64 [entry: %n, body: %same]
  %at = phi ptr [entry: %p, body: %other]
  %later = add %idle, 2
  %other = add %q, 8
  store [%at], %i
  %number = copy i64 %at
  %masked = and %number, -8
  %aligned = copy ptr %masked
  store [%aligned], %i
  %next = add %i, 1
  %more = ult %next, %same
  br %more, body, exit
exit:
  ret
}";

fn example() -> (Function, Cfg, [Block; 3]) {
    let function = parse(LOOP).unwrap().remove(0);
    let cfg = Cfg::new(&function);
    let blocks = cfg.order().try_into().unwrap();
    (function, cfg, blocks)
}

fn named<const N: usize>(function: &Function, names: [&str; N]) -> [Value; N] {
    names.map(|name| function.values.keys().find(|&it| function.spell(it) == name).unwrap())
}

fn text(function: &Function) -> String {
    assert!(verify(function).is_ok());
    print(std::slice::from_ref(function))
}

#[test]
fn a_phi_of_one_value_is_forwarded_through_a_chain() {
    let (mut function, _, [_, body, _]) = example();
    let [n, same, later] = named(&function, ["%n", "%same", "%later"]);
    let mut forwarding = Forwarding::default();
    assert!(forwarding.is_empty());
    assert_eq!(forwarding.merged(&function.blocks[body].phis[0]), Merged::Several);
    assert_eq!(forwarding.merged(&function.blocks[body].phis.remove(2)), Merged::One(n));
    function.blocks[body].insts.remove(0);
    forwarding.forward(later, same);
    forwarding.forward(same, n);
    forwarding.apply(&mut function);
    assert!(text(&function).contains("ult %next, %n"));
    assert!(text(&function).contains("[entry: 0, body: %n]"));
}

#[test]
fn a_cycle_that_feeds_only_itself_goes_unless_it_is_kept() {
    let (mut function, ..) = example();
    let ([idle, later], whole) = (named(&function, ["%idle", "%later"]), text(&function));
    assert!(remove_dead_code_except(&mut function, |it| it == later).contains(idle));
    assert_eq!(text(&function), whole);
    remove_dead_code(&mut function);
    let rest = whole.lines().filter(|line| !line.contains("%idle"));
    assert!(text(&function).lines().eq(rest));
}

#[test]
fn a_read_gets_a_phi_at_the_join() {
    let (function, cfg, [entry, body, exit]) = example();
    let [n, next] = named(&function, ["%n", "%next"]);
    let (mut out, mut variables) = (Builder::resume(function), Variables::default());
    variables.assign(entry, 'x', n);
    variables.assign(body, 'x', next);
    assert_eq!(variables.at_start(&mut out, &cfg, exit, 'x', n), next);
    let merged = variables.at_start(&mut out, &cfg, body, 'x', n);
    variables.finish(&mut out, &cfg);
    let phi = out.function.blocks[body].phis.last().unwrap();
    assert_eq!((phi.result, &phi.inputs[..]), (merged, &[(entry, n), (body, next)][..]));
}

#[test]
fn sealing_drops_the_phis_of_a_variable_that_a_loop_leaves_alone() {
    let (function, cfg, [entry, body, exit]) = example();
    let [n] = named(&function, ["%n"]);
    let (ty, whole) = (function.ty(n), text(&function));
    let (mut out, mut variables) = (Builder::resume(function), Variables::default());
    let mut forwarding = Forwarding::default();
    variables.assign(entry, 'x', n);
    variables.assign(body, 'x', out.constant(ty, 1));
    variables.retain(body, |key| key != 'x');
    let read = variables.phi(&mut out, exit, 'x', ty, None);
    variables.seal(&mut out, &cfg, &mut forwarding, |variables, out, block, key| {
        variables.assigned(block, key).unwrap_or_else(|| variables.phi(out, block, key, ty, None))
    });
    assert_eq!(forwarding.resolve(read), n);
    assert_eq!(text(&out.function), whole);
}

#[test]
fn a_masked_pointer_keeps_its_bases_and_may_be_an_absolute_address() {
    let (function, cfg, [_, body, _]) = example();
    let [p, q] = named(&function, ["%p", "%q"]).map(Base::Param);
    let (typed, untyped) = (Aliasing::new(&function, &cfg), Flow::new(&function, &cfg, 3));
    let stores = function.insts(body).filter(|(_, inst)| inst.access().is_some());
    let found = Vec::from_iter(stores.map(|(site, inst)| {
        let bases = BTreeSet::from_iter(typed.bases(site).unwrap().iter().copied());
        assert_eq!(untyped.bases(inst.args[0]).as_ref(), Some(&bases));
        bases
    }));
    assert_eq!(found, [BTreeSet::from([p, q]), BTreeSet::from([p, q, Base::Outside])]);
}
