//! Each file of `dependences/` lists all its loop's dependences other than those of registers, as
//! `; depends: FROM -> TO, KIND, DISTANCE`.

use pipeproof_ir::text;
use pipeproof_transform::{DependenceKind, Machine, Options, pipeline_with};

#[test]
fn the_graph_has_exactly_the_listed_dependences() {
    let machine = Machine::built_in("vliw").unwrap();
    for entry in std::fs::read_dir("tests/dependences").unwrap() {
        let path = entry.unwrap().path();
        let source = std::fs::read_to_string(&path).unwrap();
        let function = text::parse(&source).unwrap().remove(0);
        let found = pipeline_with(&function, &machine, Options::default(), |_, graph| {
            let label = |node| &graph.body.operations[node].label;
            let edges = graph.dependences().filter(|edge| edge.kind != DependenceKind::Register);
            let lines = edges.map(|edge| {
                format!(
                    "{} -> {}, {:?}, {}",
                    label(edge.from),
                    label(edge.to),
                    edge.kind,
                    edge.distance
                )
            });
            Err(lines.collect::<Vec<_>>())
        });
        let listed: Vec<_> =
            source.lines().filter_map(|line| line.strip_prefix("; depends: ")).collect();
        assert_eq!(found.unwrap_err(), listed, "{}", path.display());
    }
}
