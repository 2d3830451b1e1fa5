//! The order of blocks and their dominators, which the checker trusts, against their definitions.

use cranelift_entity::EntityRef;
use pipeproof_ir::{Block, BlockData, Cfg, Function, Terminator, Value, text};

/// The blocks that the entry reaches without entering `avoided`, in postorder.
fn postorder(function: &Function, avoided: Option<Block>) -> Vec<Block> {
    fn visit(function: &Function, block: Block, seen: &mut Vec<Block>, order: &mut Vec<Block>) {
        if !seen.contains(&block) {
            seen.push(block);
            for successor in function.blocks[block].terminator.successors() {
                visit(function, successor, seen, order);
            }
            order.push(block);
        }
    }
    let mut order = Vec::new();
    visit(function, function.entry(), &mut Vec::from_iter(avoided), &mut order);
    order
}

/// Many of these graphs are irreducible, and many have blocks that the entry cannot reach.
#[test]
fn a_block_dominates_those_that_cannot_be_reached_without_it() {
    let mut function = text::parse("func @f() {\nret\n}").unwrap().remove(0);
    let (template, mut random) =
        (function.blocks[function.entry()].clone(), fastrand::Rng::with_seed(1));
    for count in (1..=12).cycle().take(3000) {
        function.blocks.clear();
        for _ in 0..count {
            let cases =
                (0..random.u128(..3)).map(|it| (it, Block::new(random.usize(..count)))).collect();
            let (value, default) = (Value::new(0), Block::new(random.usize(..count)));
            let terminator = Terminator::Switch { value, cases, default };
            function.blocks.push(BlockData { terminator, ..template.clone() });
        }
        let (cfg, reached) = (Cfg::new(&function), postorder(&function, None));
        assert!(cfg.order().iter().rev().eq(&reached), "{function:?}");
        for dominator in function.blocks.keys() {
            let without = postorder(&function, Some(dominator));
            for block in function.blocks.keys() {
                let expected = reached.contains(&block) && !without.contains(&block);
                assert_eq!(cfg.dominates(dominator, block), expected, "{function:?}");
            }
        }
    }
}
