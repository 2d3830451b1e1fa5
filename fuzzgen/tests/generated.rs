//! The generator, and the pipeliner's figures on what it generates.

use arbitrary::Unstructured;
use pipeproof_fuzzgen::{OPERATIONS, entropy, function, seeded};
use pipeproof_ir::{Cfg, Function, Loops, text, verify};
use pipeproof_transform::{Expander, Machine, Options, Scheduler, Summary, Unroll, pipeline};

fn assert_sound(function: &Function) {
    assert_eq!(verify(function), Ok(()), "{function}");
    let printed = text::print(std::slice::from_ref(function));
    assert_eq!(text::print(&text::parse(&printed).unwrap()), printed);
    let loops = Loops::new(&Cfg::new(function));
    assert!(!loops.all().is_empty());
    for ring in loops.all().iter().filter(|ring| ring.is_straight) {
        let length = ring.blocks.iter().map(|&block| function.blocks[block].insts.len()).sum();
        assert!(OPERATIONS.contains(&length), "{length} operations in {function}");
    }
}

fn summaries(seeds: std::ops::Range<u64>, options: Options) -> Vec<Option<Summary>> {
    let machine = Machine::built_in("neoverse-v1").unwrap();
    let loops = seeds.flat_map(|seed| pipeline(&seeded(seed), &machine, options).loops);
    loops.map(|report| report.outcome.ok()).collect()
}

#[test]
fn any_bytes_give_a_well_formed_function_of_the_promised_size() {
    (0..2000).for_each(|seed| assert_sound(&seeded(seed)));
    let bytes = entropy(1);
    (0..200)
        .for_each(|length| assert_sound(&function(&mut Unstructured::new(&bytes[..length]), "f")));
    (0..=255).for_each(|byte| assert_sound(&function(&mut Unstructured::new(&[byte; 4096]), "f")));
}

#[test]
fn the_loops_exercise_the_pipeliner() {
    for scheduler in [Scheduler::Swing, Scheduler::Iterative] {
        let all = summaries(0..300, Options { scheduler, ..Options::default() });
        let percent = |test: fn(&Summary) -> bool| {
            100 * all.iter().flatten().filter(|it| test(it)).count() / all.len()
        };
        assert!(percent(|_| true) >= 95);
        assert!(percent(|it| it.schedule.stages() >= 2) >= 80);
        assert!(percent(|it| it.unroll >= 2) >= 25);
        assert!(percent(|it| it.has_memory_recurrence) >= 25);
    }
}

#[test]
fn no_copies_is_the_least_count_with_the_fewest_copies() {
    let with = |unroll| summaries(0..120, Options { unroll, ..Options::default() });
    let forced: Vec<_> = (1..=14).map(|count| with(Unroll::Exactly(count))).collect();
    for (at, (chosen, cheapest)) in
        with(Unroll::NoCopies).into_iter().zip(with(Unroll::Cheapest)).enumerate()
    {
        let (Some(chosen), Some(cheapest)) = (chosen, cheapest) else { continue };
        let others = forced.iter().filter_map(|all| all[at].as_ref());
        let best = others.map(|it| (it.copies, it.unroll)).min().unwrap();
        assert!((chosen.copies, chosen.unroll) <= best, "loop {at}: {best:?} is better");
        assert!(cheapest.unroll <= chosen.unroll, "loop {at}");
    }
}

#[test]
fn swing_nearly_always_reaches_the_least_ii() {
    let machine = Machine::built_in("vliw").unwrap();
    let (mut loops, mut reached) = (0, 0);
    for function in (0..200).map(seeded) {
        let run = |scheduler| {
            let options = Options { scheduler, expander: Expander::Classic, ..Options::default() };
            pipeline(&function, &machine, options).loops.into_iter().flat_map(|it| it.outcome)
        };
        if run(Scheduler::Swing).any(|it| it.labels.len() > 20) {
            continue;
        }
        for (swing, exact) in
            run(Scheduler::Swing).zip(run(Scheduler::Exact(std::time::Duration::from_secs(2))))
        {
            loops += 1;
            reached += u32::from(exact.is_optimal && exact.schedule.ii == swing.schedule.ii);
        }
    }
    assert!(loops > 100 && 100 * reached >= 95 * loops, "{reached} of {loops}");
}
