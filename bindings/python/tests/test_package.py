"""The installed package, as a user meets it. Run it from outside bindings/python."""

import os
import signal
import subprocess
import sys
import tempfile
import threading
import time
import unittest
from pathlib import Path

import pipeproof

ROOT = Path(__file__).resolve().parents[3]
SDOT = [ROOT / f"examples/llvm/sdot.{side}.mir" for side in ("before", "after")]
SCALE = [ROOT / f"pipeproof/tests/assembly/scale.{side}.s" for side in ("before", "after")]

# No solver shows soon that a quotient and a remainder add up.
WHOLE = "func @f(%a: i64, %b: i64) {\n ret %a\n}"
PARTS = WHOLE.replace(
    "ret %a", "%q = sdiv %a, %b\n %r = srem %a, %b\n %p = mul %q, %b\n %s = add %p, %r\n ret %s"
)


class Package(unittest.TestCase):
    def test_paths_and_text_are_proved(self) -> None:
        before, after = SDOT
        for results in (
            pipeproof.check(before, after),
            pipeproof.check(before.read_text(), after.read_text()),
            pipeproof.check(before, after.read_text(), function=["sdot"], jobs=1),
        ):
            [result] = results
            self.assertTrue(results)
            self.assertEqual((result.verdict, result.loops[0].stages), ("proved", 4))
            self.assertTrue(str(result).startswith("proved: sdot"))

    def test_a_contract_is_given_as_keywords(self) -> None:
        before, after = "".join(SCALE[0].read_text().splitlines(True)[3:]), SCALE[1]
        results = pipeproof.check(before, after, noalias={"dst", "src"}, returns=[])
        self.assertFalse(results)
        [result] = results
        self.assertEqual(result.witness and result.witness.trip_count, 1)
        self.assertIn("assume count >= 2", result.hint or "")
        self.assertTrue(
            pipeproof.check(before, after, noalias="x0, x1", returns="none", assume="count >= 2")
        )

    def test_text_is_preprocessed_on_request(self) -> None:
        text = "#include <empty.h>\nf: mov x0, #N\nret"
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "empty.h").touch()
            for number, verdict in ((1, "unchanged"), (2, "refuted")):
                [result] = pipeproof.check(
                    text, "f: mov x0, #1\nret", include_dirs=Path(folder), defines={"N": number}
                )
                self.assertEqual(result.verdict, verdict)

    def test_bad_input_is_a_verdict_and_bad_usage_is_raised(self) -> None:
        [result] = pipeproof.check(Path("missing.mir"), SDOT[1])
        self.assertEqual((result.verdict, result.function), ("error", None))
        self.assertIn("missing.mir", str(result))
        with self.assertRaisesRegex(ValueError, "no function g"):
            pipeproof.check(WHOLE, WHOLE, function="g")
        with self.assertRaisesRegex(ValueError, "assume"):
            pipeproof.check(WHOLE, WHOLE, assume="a")
        with self.assertRaisesRegex(ValueError, "pass Path"):
            pipeproof.check(str(SDOT[0]), SDOT[1])

    def test_another_thread_runs_and_can_interrupt(self) -> None:
        signal.signal(signal.SIGINT, signal.default_int_handler)
        threading.Timer(2, os.kill, (os.getpid(), signal.SIGINT)).start()
        start = time.monotonic()
        with self.assertRaises(KeyboardInterrupt):
            pipeproof.check(WHOLE, PARTS)
        self.assertLess(time.monotonic() - start, 4.5)

    def test_the_program_comes_with_it(self) -> None:
        program = Path(sys.executable).with_name("pipeproof")
        done = subprocess.run([program, "check", *SDOT], capture_output=True, check=True)
        self.assertIn(b"proved: sdot", done.stdout)
        done = subprocess.run([program, "check", ROOT / "examples/llvm"], capture_output=True)
        self.assertEqual(done.returncode, 1)


if __name__ == "__main__":
    unittest.main()
