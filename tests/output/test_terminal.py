"""Agents that type into a terminal read their own keystrokes back."""

import logs

PROMPT = "dev@build-host-4f2a9c:/app$"


def test_the_echo_of_a_heredoc_goes(session):
    command = f"cat > a.py << 'EOF'\n{logs.source()}EOF\n"
    screen = f"{PROMPT} " + command.rstrip().replace("\n", "\n> ") + f"\n{PROMPT}\n" + "\n" * 20
    assert session.observe(command, screen).text == f"{PROMPT} …\n$\n"


def test_a_wrapped_echo_goes_and_a_new_folder_shows(session):
    command = "cd src && echo " + " ".join(f"word{n}" for n in range(40)) + " > notes.txt"
    typed = f"{PROMPT} {command}"
    screen = (
        "".join(typed[n : n + 80] + "\n" for n in range(0, len(typed), 80)) + PROMPT.replace("app", "app/src") + "\n"
    )
    assert session.observe(command + "\n", screen).text == f"{PROMPT} …\n/app/src$\n"


def test_each_command_on_a_screen_is_treated_as_its_kind(session):
    log = logs.pip(stem="logged")
    screen = f"{PROMPT} pip install .\n{logs.pip()}{PROMPT} cat old.log\n{log}{PROMPT}\n"
    text = session.observe("pip install .\ncat old.log\n", screen).text
    assert "package7" not in text
    assert f"$ cat old.log\n{log}" in text


def test_a_poll_inherits_the_command_that_it_waits_for(session):
    session.observe("cat huge.log\n", f"{PROMPT} cat huge.log\nfirst line\n")
    assert logs.pip() in session.observe("", logs.pip()).text
    session.observe("pip install .\n", f"{PROMPT} pip install .\nProcessing /app\n")
    assert "omitted" in session.observe("", logs.pip(stem="late")).text


def test_a_shell_that_waits_for_a_closing_quote_is_seen_to(session):
    command = "echo 'one " + "long " * 10 + "\ntwo " + "more " * 40 + "\n"
    screen = f"{PROMPT} " + command.replace("\n", "\n> ")
    assert session.observe(command, screen).text.rstrip().endswith(">")


def test_a_diffs_added_lines_are_not_taken_for_an_echo(session):
    session.observe(f"cat > b.py << 'EOF'\n{logs.source(3)}EOF\n", f"{PROMPT} cat > b.py << 'EOF'\n{PROMPT}\n")
    diff = "0a1,6\n" + "".join(f"> {line}\n" for line in logs.source(3).splitlines())
    assert diff in session.observe("diff a.py b.py\n", f"{PROMPT} diff a.py b.py\n{diff}{PROMPT}\n").text


def test_what_a_background_job_prints_after_a_prompt_stays(session):
    session.observe("./serve &\n", f"{PROMPT} ./serve &\n[1] 41\n{PROMPT}\n")
    news = "listener closed by the peer after 3 tries, shutting down"
    assert news in session.observe("", f"{PROMPT} {news}\n{PROMPT}\n" + "\n" * 40).text
