//! Contracts that are given beside a pair, in a format that has no comments for them.

use pipeproof::{Contract, Error, Format, Module, Options, Verdict};

const BEFORE: &str = "
    func @f(%p: ptr, %q: ptr, %n: i64) {
      %x = load i32 [%q]
      store i32 [%p], 1
      %odd = and %n, 1
      ret %x, %odd
    }
    func @g(%other: i64) {
      ret
    }";

fn verdict(promise: impl Fn(&mut Contract) -> Result<&mut Contract, Error>) -> Verdict {
    let (load, store) = ("%x = load i32 [%q]", "store i32 [%p], 1");
    let after = BEFORE.replace(load, "").replace(store, &format!("{store}\n{load}"));
    let after = after.replace("and %n, 1", "and %n, 0");
    let [before, after] = [BEFORE, &after].map(|it| Module::parse(it, Format::Loop).unwrap());
    let mut options = Options::default();
    promise(&mut options.contract).unwrap();
    before.validate(&after, "f", &options).unwrap()
}

#[test]
fn a_proof_needs_each_clause_and_lists_it() {
    let both = verdict(|it| it.noalias("p")?.assume("%n % 2 == 0")?.assume("other > 0"));
    let Verdict::Proved(proof) = both else { panic!("{both:?}") };
    assert_eq!(proof.assumptions, ["%n % 2 == 0", "%p is noalias"]);
    assert_eq!(verdict(|it| it.noalias("p")).name(), "refuted");
    assert_eq!(verdict(|it| it.assume("n % 2 == 0")).name(), "refuted");
}

#[test]
fn a_witness_keeps_the_assumptions() {
    let found = verdict(|it| it.noalias("p")?.assume("n > 1000")?.assume("n % 7 == 3"));
    let Verdict::Refuted(refutation) = found else { panic!("{found:?}") };
    let n: i64 = refutation.witness.unwrap().arguments[2].value.parse().unwrap();
    assert!(n > 1000 && n % 14 == 3, "{n}");
}

#[test]
fn a_contract_that_does_not_fit_is_an_error() {
    assert_eq!(verdict(|it| it.assume("n > 1")?.assume("n < 2")).name(), "error");
    assert_eq!(verdict(|it| it.noalias("r")).name(), "error");
    assert_eq!(verdict(|it| it.returns("none")).name(), "error");
}
