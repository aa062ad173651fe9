"""What is particular to each real Python host: runners, reply formats, parallel trials, compaction and secrets."""

import json
from contextlib import closing

import pytest
from hosts.anthropic_rules import enforce
from hosts.rig import Call
from hosts.samples import DONE, ERROR, log, recall_command, source

from tersely.rules.pool import Pool
from tersely.store import Store

pytestmark = pytest.mark.hosts

READ = "cat prices.py"
SUBMIT = "echo COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT; cat deps.log"


def has_source(text):
    return source().strip() in text


def pool_uses(host):
    with closing(Store(str(host.rig.home / ".tersely"))) as store:
        return max(rule.uses for rule in Pool(store).all())


def test_the_swebench_runner_compresses_submits_the_real_bytes_and_keeps_instances_apart(start):
    host = start("mini")
    rows = [{"instance_id": f"shop__shop-{n}", "problem_statement": "build it"} for n in (1, 2)]
    host.write("data/test.jsonl", "".join(json.dumps(row) + "\n" for row in rows))
    (host.rig.project / "long.log").write_text(log(700, "a", "WARNING: a9 was yanked\n") + log(700, "b"))
    rig, out = host.rig, host.rig.home / "out"
    rig.script(
        *map(host.shell, ("make broken", "make long")),
        host.recall(0),
        host.shell(SUBMIT),
        lambda request: host.shell(recall_command(rig.requests[1].results[0])),
        host.shell(SUBMIT),
    )
    data = ["--subset", rig.home / "data", "--split", "test", "-o", out, "-m", "openai/scripted"]
    config = ["-c", "swebench.yaml", "-c", f"environment.cwd={rig.project}", "-c", "environment.env.BASH_ENV=none"]
    runner = [host.bin / "python", "-m", "tersely.hosts.swebench", "--environment-class", "local"]
    rig.run([*runner, *data, *config, "-c", "agent.age=true"], HF_HUB_OFFLINE="1")
    failed, long, recalled = rig.requests[3].results
    assert failed.startswith("<returncode>2</returncode>")
    assert ERROR in failed
    assert len(failed) < len(log()) / 4
    assert "a9 was yanked" in long  # from the middle, which the template would have cut
    assert log(name="piece", last=ERROR) in recalled
    assert "belongs to another session" in rig.results[0]
    assert [row["model_patch"] for row in json.loads((out / "preds.json").read_text()).values()] == [log() + "\n"] * 2


@pytest.mark.parametrize(
    "model",
    [("-c", "mini_textbased.yaml", "--model-class", "litellm_textbased"), ("--model-class", "litellm_response")],
)
def test_minis_other_message_formats_are_compressed_and_aged(start, model):
    host = start("mini")
    host.rig.env["TERSELY_CACHE_PRICES"] = "0.25,1.25"
    textual = "-c" in model
    commands = ["make broken", "cat Makefile", "make deps"]
    for n in range(24):
        (host.rig.project / f"{n}.py").write_text(source(f"v{n}").replace("order", f"order{n}"))
        commands.append(f"cat {n}.py")
    host.rig.script(*(f"```mswea_bash_command\n{c}\n```" if textual else host.shell(c) for c in [*commands, SUBMIT]))
    host.rig.run(host.arguments("build it", [*([] if textual else ["-c", "mini.yaml"]), *model, "-c", "agent.age=1"]))
    early, last = (json.dumps(host.rig.requests[n].body) for n in (4, -1))
    assert ERROR in early
    assert "piece30" not in early
    assert "def v0_30(" in early
    assert sum(f"def v{n}_30(" in last for n in range(24)) < 20
    assert "def v23_30(" in last


def test_mini_ages_through_forty_steps_by_anthropics_rules(start):
    host = start("mini")
    host.rig.env |= {"ANTHROPIC_API_KEY": "dummy", "ANTHROPIC_API_BASE": host.rig.url}
    commands = []
    for n in range(40):
        text = "".join(f"total += weigh(basket, {n}, {i}) if the basket is open else nothing\n" for i in range(130))
        # As agents do, it reads much at first and little later. Were all steps alike, no rewrite would pay so soon.
        (host.rig.project / f"{n}.py").write_text(text if n < 16 else text[:300])
        commands.append(f"cat > new{n}.py <<'END'\n{text[:900]}\nEND" if n % 8 == 3 else f"cat {n}.py")

    def play(*flags):
        rules = enforce(host.rig.model)
        host.play(*commands, flags=["-m", "anthropic/claude-opus-5-5", "-l", "0", *flags])
        assert (len(host.rig.requests), rules.rejections) == (41, [])
        return rules.price

    plain = play()
    aged = play(*host.ageing)
    last = json.dumps(host.rig.requests[-1].body)
    assert "[aged: 0.py" in last
    assert "[aged: you ran `cat > new3.py" in last
    assert 0 < last.count('"signature"') < 40
    assert last.count("cache_control") > 1
    print(f"with ageing, {aged / plain:.0%} of the price")
    assert aged < plain


def test_terminus_gets_the_full_output_on_request_and_the_rule_gives_way(start):
    host = start("terminus")
    built, full, again = host.play("make deps", host.shell("cat Makefile", full_output=True), "make broken")
    assert '"full_output": true' in host.rig.requests[0].body["messages"][0]["content"]
    assert log() not in built
    assert log() in full
    assert "deps long:" in full
    assert "piece30" in again
    assert "warnings" not in full


def test_terminus_takes_the_request_in_xml_and_not_from_a_file_that_the_agent_writes(start):
    def reply(keys, more=""):
        commands = f'<commands><keystrokes duration="1.5">{keys}\n</keystrokes></commands>'
        return lambda request: f"<response><analysis>a</analysis><plan>p</plan>{commands}{more}</response>"

    host = start("terminus")
    host.ending = [reply("true", "<task_complete>true</task_complete>")] * 2
    steps = [reply("make deps"), reply("make broken # <full_output/>"), reply("true", "<full_output/>")]
    built, failed, full = host.play(*steps, flags=["--agent-kwarg", "parser_name=xml"])
    assert DONE in built
    assert "part30" not in built + failed
    assert log(name="piece", last=ERROR) in full
    assert "warnings" not in full


def test_parallel_terminus_trials_write_back_to_one_pool(start):
    host = start("terminus")

    def step(request):  # the trials' requests interleave
        return host.ending[0] if len(request.body["messages"]) > 1 else host.shell("make deps")

    host.rig.script(*[step] * 9)
    host.rig.run(host.arguments("build it", ["-k", "3", "-n", "3", "-y"], start=["run"]), timeout=400)
    assert [len(request.body["messages"]) for request in host.rig.requests[:3]] == [1, 1, 1]
    results = [host.results(request) for request in host.rig.requests if len(request.body["messages"]) == 3]
    assert len({recall_command(text) for [text] in results}) == 3
    assert pool_uses(host) == 3


def test_a_read_after_terminus_has_summarised_is_in_full(start):
    host = start("terminus")
    (host.rig.project / "big.txt").write_text("".join(f"{n * 7919} {n * 104729}\n" for n in range(560)))
    host.rig.model.aside = lambda request: any(
        words in json.dumps(request.body["messages"][-1])
        for words in ("hand off your work", "picking up work", "next agent")
    )
    limits = '{"max_input_tokens": 12500, "max_output_tokens": 1000}'
    host.play(READ, "true", READ, "cat big.txt", "true", READ, flags=["--agent-kwarg", f"model_info={limits}"])
    assert not has_source(host.results(host.rig.requests[3])[-1])
    assert len(host.rig.requests[6].body["messages"]) < 12
    assert has_source(host.results(host.rig.requests[6])[-1])


def test_a_read_after_openhands_has_condensed_is_in_full(start):
    host = start("openhands")
    results = host.play(READ, "true", READ, "make deps", "ls", "pwd", "id", READ, flags=["condense", "async", "age"])
    assert not has_source(host.rig.requests[3].results[-1])
    assert [has_source(text) for text in results] == [False] * (len(results) - 1) + [True]


def test_openhands_keeps_its_prompt_and_its_secrets_and_resumes_a_stored_conversation(start):
    host = start("openhands", init=False)
    view = Call("file_editor", {"command": "view", "path": f"{host.rig.project}/prices.py", "security_risk": "LOW"})
    viewed = host.play(view)
    plain = host.rig.requests[0].body
    host.put_in()
    (host.rig.project / "deps.log").write_text(log() + "\nkey plum-and-quince\n")
    first = host.play(view, "make deps", flags=["store", "age"])
    assert first[0].split() == viewed[0].split()  # the numbers of its lines lose their padding
    assert host.rig.requests[0].body["tools"] == plain["tools"]
    assert host.rig.requests[0].body["messages"][0]["content"][0] == plain["messages"][0]["content"][0]
    assert pool_uses(host) == 1
    stored = host.tersely("show", recall_command(first[-1]).split()[-1]).stdout
    assert "key <secret-hidden>" in stored
    assert "quince" not in stored
    *history, recalled = host.play(recall_command(first[-1]), flags=["store"])
    assert history == first
    assert log() in recalled
