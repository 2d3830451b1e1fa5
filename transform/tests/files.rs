//! Machine files and schedule files: each row spoils a good one, and gives the text that is
//! blamed and the cause.

use std::time::Duration;

use pipeproof_ir::text;
use pipeproof_transform::{
    FileError, Machine, Options, Pipelined, Refusal, ScheduleFile, Scheduler, pipeline,
    pipeline_with, pipeline_within,
};

const VLIW: &str = include_str!("../machines/vliw.toml");
const SCHEDULE: &str = include_str!("three-stages.toml");

#[rustfmt::skip]
const BAD_MACHINES: &[[&str; 4]] = &[
    ["version = 1", "version = 2\nnew = 1", "2", "only version 1 can be read"],
    ["issue_width = 4", "issue_width = 0", "0", "the issue width must be from 1 to 4096"],
    ["issue_width", "width", "width", "unknown field `width`"],
    ["latency = 12", "latency = -1", "-1", "invalid value"],
    ["latency = 12", "latency = 257", "257", "a latency must be from 0 to 256"],
    ["{ alu = 1 }", "{ ula = 1 }", "ula", "[units] does not list `ula`"],
    ["\"mul\"", "\"times\"", "\"times\"", "`times` is not an operation"],
    ["\"mul\"", "\"mul.f8\"", "\"mul.f8\"", "`f8` is not a type"],
    ["\"store\"", "\"load\"", "\"load\"", "`load` is listed twice"],
    ["\"default\"", "\"add\"", "\"vliw\"", "this machine lists no operation named `default`"],
];

#[rustfmt::skip]
const BAD_SCHEDULES: &[[&str; 4]] = &[
    ["ii = 4", "ii = 0", "0", "the II must be from 1"],
    ["\"body\"", "\"loop\"", "\"loop\"", "@add has no loop at `loop`"],
    ["\"%more\"", "\"%less\"", "%less", "the loop has no operation called %less"],
    ["\"%more\"", "\"%pa\"", "\"%pa\", stage = 0, cycle = 3", "%pa is listed twice"],
    ["{ op = \"%more\"", "# ", "\"body\"", "%more is not listed"],
    ["cycle = 3", "cycle = 4", "%more", "the cycle of %more is not below the II, 4"],
    ["0, cycle = 3", "64, cycle = 3", "%more", "the stage of %more is not below 64"],
    ["\"%y\", stage = 1, cycle = 1", "\"%y\", stage = 1, cycle = 2", "%sum",
     "%sum issues 2 cycles after %y, which breaks the register dependence %y -> %sum (latency 3, distance 0)"],
    ["\"%pc\", stage = 2, cycle = 1", "\"%pc\", stage = 2, cycle = 0", "%pc",
     "the machine has 3 of the unit `alu`, and cycle 0 needs it for %pa, %pb, %sum, %pc"],
    ["\"%next\", stage = 0, cycle = 2 },\n    { op = \"%more\", stage = 0, cycle = 3",
     "\"%more\", stage = 0, cycle = 3 },\n    { op = \"%next\", stage = 0, cycle = 2", "%more",
     "%more is listed before %next, which breaks the register dependence %next -> %more"],
];

fn function() -> pipeproof_ir::Function {
    text::parse(include_str!("three-stages.loop")).unwrap().remove(0)
}

fn apply(schedule: &str) -> Result<Pipelined, FileError> {
    let (mut file, machine) = (ScheduleFile::parse(schedule)?, Machine::parse(VLIW)?);
    let result =
        pipeline_with(&function(), &machine, Options::default(), |f, graph| file.take(f, graph))?;
    file.finish().map(|()| result)
}

fn check(good: &str, rows: &[[&str; 4]], read: impl Fn(&str) -> Option<FileError>) {
    assert_eq!(read(good), None);
    assert_eq!(read(&format!("\u{feff}{}", good.trim_end().replace('\n', " \r\n"))), None);
    for [from, to, blamed, cause] in rows {
        let text = good.replacen(from, to, 1);
        let error = read(&text).expect(cause);
        assert!(error.cause.starts_with(cause), "{error}");
        assert!(
            text[error.span.clone()].contains(blamed),
            "{error}: {}",
            &text[error.span.clone()]
        );
    }
}

#[test]
fn a_bad_machine_is_refused_at_its_fault() {
    check(VLIW, BAD_MACHINES, |text| Machine::parse(text).err());
}

#[test]
fn a_bad_schedule_is_refused_at_its_fault() {
    check(SCHEDULE, BAD_SCHEDULES, |text| apply(text).err());
}

#[test]
fn a_schedule_reads_back_as_it_was_written() {
    let first = pipeline(&function(), &Machine::parse(VLIW).unwrap(), Options::default());
    assert_eq!(apply(&ScheduleFile::print(&first.loops)).unwrap().function, first.function);
}

#[test]
fn fewer_registers_raise_the_ii_until_nothing_fits() {
    let with = |count: u32| {
        let machine = Machine::parse(&VLIW.replace("int = 32", &format!("int = {count}"))).unwrap();
        pipeline(&function(), &machine, Options::default()).loops.remove(0).outcome
    };
    let roomy = with(32).unwrap();
    let tight = with(roomy.pressure.int - 2).unwrap();
    assert!(tight.schedule.ii > roomy.schedule.ii && tight.pressure.int <= roomy.pressure.int - 2);
    assert!(matches!(with(4), Err(Refusal::Registers(needed)) if needed.int > 4));
}

#[test]
fn each_scheduler_gives_up_at_its_time_limit() {
    let (function, machine) = (function(), Machine::parse(VLIW).unwrap());
    for scheduler in [Scheduler::Swing, Scheduler::Iterative, Scheduler::Exact(Duration::MAX)] {
        let options = Options { scheduler, ..Options::default() };
        let within = |time| {
            let result =
                pipeline_within(&function, &machine, options, time, |_, _| Ok::<_, ()>(None));
            result.unwrap().loops.remove(0).outcome.err()
        };
        assert_eq!([within(Duration::ZERO), within(Duration::MAX)], [Some(Refusal::Timeout), None]);
    }
}
