use std::path::Path;

use super::*;

const PATIENT: Duration = Duration::from_secs(60);

fn shell(script: &str, stdin: &str, limits: Limits) -> Finished {
    run(Command::new("sh").args(["-c", script]), input(stdin.as_bytes()).unwrap(), limits).unwrap()
}

/// Waits for the end of the process whose number is `printed`. A zombie has ended.
fn assert_ends(printed: &[u8]) {
    let pid: u32 = str::from_utf8(printed).unwrap().trim().parse().unwrap();
    let (started, status) = (Instant::now(), format!("/proc/{pid}/status"));
    while std::fs::read_to_string(&status).is_ok_and(|it| !it.contains("State:\tZ")) {
        assert!(started.elapsed() < PATIENT, "{pid} is still running");
        std::thread::sleep(POLL);
    }
}

#[test]
fn both_streams_and_the_status_come_back_whole() {
    let text = "0123456789".repeat(50_000);
    let finished = shell("tee /dev/stderr; exit 7", &text, Limits::time(PATIENT));
    assert_eq!(finished.ending.unwrap().code(), Some(7));
    assert!(finished.stdout == text.as_bytes() && finished.stderr == text.as_bytes());
}

#[test]
fn a_missing_program_is_an_error() {
    let error = run(&mut Command::new("/no/such"), Stdio::null(), Limits::time(PATIENT));
    assert_eq!(error.unwrap_err().kind(), io::ErrorKind::NotFound);
}

#[test]
fn a_flood_is_stopped_and_only_its_start_is_kept() {
    let finished = shell("yes >&2", "", Limits::time(PATIENT));
    assert_eq!((finished.ending, finished.stderr.len()), (Err(Stop::Output), 1 << 20));
}

#[test]
fn one_byte_too_many_is_a_flood_even_if_the_program_then_ends() {
    let writing =
        |bytes| shell(&format!("head -c {bytes} /dev/zero >&2"), "", Limits::time(PATIENT));
    assert!(writing(MAX_OUTPUT_BYTES).ending.unwrap().success());
    assert_eq!(writing(MAX_OUTPUT_BYTES + 1).ending, Err(Stop::Output));
}

#[test]
fn a_program_that_closes_its_streams_still_has_a_time_limit() {
    let limit = Duration::from_millis(100);
    let finished = shell("exec sleep 600 >&- 2>&-", "", Limits::time(limit));
    assert_eq!(finished.ending, Err(Stop::Time(limit)));
}

#[test]
fn a_child_that_is_left_behind_is_killed_and_not_waited_for() {
    let finished = shell("sleep 600 & echo $!", "", Limits::time(PATIENT));
    assert!(finished.ending.unwrap().success());
    assert_ends(&finished.stdout);
}

#[test]
fn a_cancellation_ends_even_those_that_ignore_it() {
    let folder = tempfile::tempdir().unwrap();
    let ready = folder.path().join("ready");
    let script = format!("trap '' TERM; sleep 600 & echo $!; touch '{}'; wait", ready.display());
    let is_cancelled = &|| Path::exists(&ready);
    let finished = shell(&script, "", Limits { is_cancelled, ..Limits::time(PATIENT) });
    assert_eq!(finished.ending, Err(Stop::Cancelled));
    assert_ends(&finished.stdout);
}
