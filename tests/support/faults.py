"""Makes one run of a real installer fail, or interrupts `fix` while that installer runs."""

import json
import sys

# It takes the program's place, and runs the real one unless the call is the one to fail.
_WRAPPER = """#!{python}
import json, os, signal, subprocess, sys, time
real, state = {real!r}, {state!r}
with open(state) as file:
    plan = json.load(file)
# A failure to learn the size of the download stops nothing, so that call is not counted.
if "compile" in sys.argv:
    os.execv(real, [real, *sys.argv[1:]])
is_chosen = plan["calls"] == plan["chosen"]
with open(state, "w") as file:
    json.dump({{**plan, "calls": plan["calls"] + 1}}, file)
if not is_chosen:
    os.execv(real, [real, *sys.argv[1:]])
subprocess.run([real, *sys.argv[1:]])
if plan["signal"]:
    os.kill(os.getppid(), getattr(signal, plan["signal"]))
    time.sleep(0 if plan["signal"] == "SIGKILL" else 60)
sys.exit("error: No space left on device")
"""


class Saboteur:
    """Wraps one of an owner's programs. The chosen call does all its work, and then fails."""

    def __init__(self, owner, name):
        self._state = owner.programs / f"{name}.json"
        program = owner.programs / name
        text = _WRAPPER.format(
            python=sys.executable, real=str(program.readlink()), state=str(self._state)
        )
        program.unlink()
        program.write_text(text)
        program.chmod(0o755)
        self.choose(None)

    def choose(self, call, signal=None):
        """`call` counts from 0. With a `signal`, the call sends that to gpucompat instead."""
        self._state.write_text(json.dumps({"calls": 0, "chosen": call, "signal": signal}))

    @property
    def calls(self):
        return json.loads(self._state.read_text())["calls"]


def fail_each_call(owner, program, machine, old_program, signal=None):
    """Fails each call of `program` in turn, and checks that everything is as before.

    Returns the stages that failed, and the result of the first run that was applied.
    """
    saboteur, before, stages = Saboteur(owner, program), owner.state(), []
    for call in range(20):
        saboteur.choose(call, signal)
        words = owner.gpucompat_words("fix", "--apply", "--yes", "--json", *machine)
        ended = owner.call(*words, check=False)
        result = json.loads(ended.stdout)
        if result["applied"]:
            assert saboteur.calls == call, "a call failed, and the fix went on"
            saboteur.choose(None)
            return stages, result
        assert ended.returncode == (130 if signal else 1), ended.stderr
        assert result["failure"]["left"] == [], result["failure"]
        after = owner.state()
        assert [path for path in before | after if before.get(path, 0) != after.get(path, 0)] == []
        owner.call(owner.python, "-c", old_program)
        stages.append(result["failure"]["stage"])
    raise AssertionError(f"the fix never succeeded: {result['failure']}")
