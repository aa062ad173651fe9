"""Each of the five operations, and the look-alikes that it must leave alone."""

import pytest

from tersely import zip_skill
from tersely.skills import audit_skill

RULE = "Never commit generated files or credentials to the shared repository."
STEPS = (
    "1. Fetch the newest release manifest from the staging bucket.\n"
    "2. Compare every checksum in the manifest with the built archives.\n"
    "3. Record the outcome in the release log for the on-call engineer.\n"
)


def zipped(source, operation=None):
    result = zip_skill(source)
    assert audit_skill(source, result.text) == []
    assert zip_skill(result.text).text == result.text
    if operation:
        assert result.report.operations[operation]["count"] > 0
        assert result.report.after < result.report.before
    return result.text


def test_sharing_drops_a_repeat():
    source = f"# Rules\n\n- {RULE}\n- Keep functions short.\n- **{RULE}**\n"
    assert zipped(source, "share") == f"# Rules\n\n- {RULE}\n- Keep functions short.\n"


def test_a_merged_entry_lists_all_its_ids():
    source = f"## Tips\n[shr-00001] {RULE}\n[shr-00002] Keep functions short.\n[shr-00003] {RULE}\n"
    assert zipped(source) == f"## Tips\n[shr-00001] [shr-00003] {RULE}\n[shr-00002] Keep functions short.\n"


def test_an_appended_section_joins_the_one_that_it_repeats():
    source = f"## Rules\n- {RULE}\n\n## Rules\n- {RULE}\n- Keep functions short.\n"
    assert zipped(source, "share") == f"## Rules\n- {RULE}\n\n- Keep functions short.\n"


def test_sharing_states_a_guard_once():
    guard = "When a migration touches the billing tables"
    source = f"- {guard}, make a backup first.\n- {guard}, ask the data team for a review.\n"
    assert zipped(source, "share") == f"- {guard}: make a backup first. Ask the data team for a review.\n"


@pytest.mark.parametrize(
    ("guard", "comma", "first", "second"),
    [
        ("如果数据库迁移涉及账单表", "，", "先备份数据库。", "必须通知数据团队。"),
        ("請求テーブルを変更する場合は", "、", "バックアップを取ってください。", "データチームに連絡してください。"),
        ("결제 테이블을 변경하는 경우", ", ", "백업을 만드세요.", "데이터 팀에 알리세요."),
    ],
)
def test_a_shared_guard_in_chinese_japanese_and_korean(guard, comma, first, second):
    text = zipped(f"- {guard}{comma}{first}\n- {guard}{comma}{second}\n", "share")
    assert text.count(guard) == text.count("\n") == 1
    assert text.index(guard) < text.index(first) < text.index(second)


@pytest.mark.parametrize(
    "pair",
    [
        ("提交前必须运行测试。", "提交前不要运行测试。"),
        ("コミットの前にテストを実行してください。", "コミットの前にテストを実行しないでください。"),
        ("커밋 전에 테스트를 실행하세요.", "커밋 전에 테스트를 실행하지 마세요."),
        ("Retry a failed upload 3 times.", "Retry a failed upload 5 times."),
    ],
)
def test_a_conflict_is_named_as_one(pair):
    assert [note.kind for note in zip_skill("- {}\n- {}\n".format(*pair)).report.notes] == ["conflict"]


def test_a_sentence_that_may_lie_outside_a_guard_is_not_put_under_it():
    guard = "When a migration touches the billing tables"
    source = f"- {guard}, make a backup. Never edit old migrations.\n- {guard}, ask for a review.\n"
    assert zipped(source) == source


@pytest.mark.parametrize(
    ("tail", "implies"),
    [
        ("; ask the owner about large files", False),
        (", because history is public", True),
        ("; use an exception only for lock files", False),
        (" on Fridays", False),
        (" and push them", False),
    ],
)
def test_a_rule_goes_only_into_a_longer_one_that_takes_nothing_back(tail, implies):
    longer = f"- {RULE[:-1]}{tail}.\n"
    assert zipped(f"- {RULE}\n{longer}") == (longer if implies else f"- {RULE}\n{longer}")


def test_lifting_names_the_sections_where_the_rule_held():
    branches = "".join(f"## {name}\n\n- Build the {name} target.\n- {RULE}\n\n" for name in ("Linux", "Mac", "Web"))
    text = zipped(f"# Build\n\n{branches}# Other\n\n- Be brief.\n", "lift")
    assert text.startswith(f'# Build\n\nUnder "Linux", "Mac" and "Web":\n- {RULE}\n\n## Linux\n')
    assert text.count(RULE) == 1


def test_a_rule_that_one_branch_lacks_is_not_lifted():
    source = f"# Build\n\n## A\n\n- Use make.\n- {RULE}\n\n## B\n\n- Use ninja.\n- {RULE}\n\n## C\n\n- Use cargo.\n"
    assert zipped(source) == source


def test_a_subsection_need_not_repeat_its_parent():
    source = f"# Build\n\n- {RULE}\n\n## Linux\n\n- Use make.\n- {RULE}\n"
    assert zipped(source, "lift") == f"# Build\n\n- {RULE}\n\n## Linux\n\n- Use make.\n"


def test_a_shared_procedure_keeps_the_numbers_of_later_steps():
    source = f"## Deploy\n\n{STEPS}4. Publish.\n\n## Rollback\n\n{STEPS}4. Restore the old tag.\n"
    text = zipped(source, "procedure")
    assert text.endswith('## Rollback\n\n1. Steps 1-3: as steps 1-3 under "Deploy".\n4. Restore the old tag.\n')


def test_steps_stay_when_the_skill_points_to_them():
    source = f"## Deploy\n\n{STEPS}\n## Rollback\n\n{STEPS}\nOn failure, see step 2.\n"
    assert zipped(source) == source


def test_near_copies_become_a_rule_and_its_exception():
    body = "collect every page of the sales report, group the rows by region, and return the region with the {} total."
    source = f"- For best-seller questions: {body.format('highest')}\n"
    source += f"- For worst-seller questions: {body.format('lowest')}\n"
    text = zipped(source, "exception")
    assert text.endswith(' For worst-seller questions: the same, with "lowest" in place of "highest".\n')
    assert audit_skill(source, text.replace('"lowest"', '"median"'))


@pytest.mark.parametrize(
    ("long", "short"),
    [
        ("Make sure to run the linter in order to catch typos.", "Run the linter to catch typos."),
        ("**Locks:** Do not edit the lock file.", "Locks: Don't edit the lock file."),
        (
            "Stop if you have not signed the files that are listed in it.",
            "Stop if you haven't signed the files listed in it.",
        ),
        ("Retry once it is ready so that the job ends.", "Retry once it is ready so the job ends."),
        ("Keep in mind that the cache is shared.", "The cache is shared."),
        ("- **注意**：请务必先运行测试。", "- 注意：务必先运行测试。"),
        ("- 設定を変更することができます。", "- 設定を変更できます。"),
        ("- 배포 전에 로그를 확인해 주시기 바랍니다.", "- 배포 전에 로그를 확인하세요."),
        ("| a | b |\n|------|:-----:|\n| **c** | d |", "a | b\n---|:---:\nc | d"),
    ],
)
def test_shorter_wording(long, short):
    assert zipped(long + "\n", "wording") == short + "\n"


@pytest.mark.parametrize(
    "rule",
    [
        "提交代码之前必须运行所有的单元测试。",
        "コミットする前に必ずすべてのテストを実行してください。",
        "커밋하기 전에 반드시 모든 테스트를 실행하세요.",
    ],
)
def test_repeats_in_chinese_japanese_and_korean(rule):
    other = rule.replace("前", "后").replace("전에", "후에")
    assert zipped(f"- {rule}\n- {other}\n- {rule}\n", "share") == f"- {rule}\n- {other}\n"


@pytest.mark.parametrize(
    "source",
    [
        "- Run `deploy --env staging` after each merge.\n- Run `deploy --env prod` after each merge.\n",
        "- Keep rows where a = b in the table.\n- Keep rows where a != b in the table.\n",
        "- Use the cache for all reads.\n- Use the cache for all reads unless it is cold.\n",
        "- Set the mode to Fast in the panel.\n- Set the mode to fast in the panel.\n",
        f"Do:\n\n- {RULE}\n- Be brief.\n\nDon't:\n\n- {RULE}\n- Be rude.\n",
        f"# A\n\n- {RULE}\n\n## Bad advice\n\n- {RULE}\n- Be rude.\n",
        f"## Task A\n\n## Rules\n\n- {RULE}\n\n## Task B\n\n## Rules\n\n- {RULE}\n",
        "1. Run the whole test suite.\n2. Fix what fails.\n3. Run the whole test suite.\n",
        "## Workflow\n\n- Run the whole test suite.\n- Fix what fails.\n- Run the whole test suite.\n",
        f"- {RULE}\n- Be brief.\n- {RULE}\n  - except lock files\n",
        f"- {RULE}\n- {RULE}\n- Be brief.\n\nThe third rule matters most.\n",
        "---\nname: x\ndescription: Make sure to **run** it in order to win\n---\n\n```\ndo not  **touch**\n```\n",
        '<!-- Do not edit,\n\nin order to **keep** it -->\n\nSay "do not go" and see [do not do](a.md#do-not).\n',
        "Match **/*.py and src/**/test/** with 2**8 workers and f(**a, **b).\n",
        "Reply in this format:\n\n**Summary:** do not exceed a line.\n",
        "An open `code span and **bold** words, do not touch.\n\n```\nan open fence, do not touch\n",
        "Retry on the error 'NoneType' object is not iterable.\n",
        "Apply the migrations in order to keep the schema valid.\n",
        "Invite Ada, the owner, and the auditor. Use tabs, not spaces, and short lines.\n",
        "Say where you are in the task, and how sure you are.\n",
        "- If the build fails, page the owner of the service, never skip the report that the nightly job sends out.\n"
        "- If a test fails, tell the author of the change, never skip the report that the nightly job sends out.\n",
        "Do NOT push, and **never** force it.\n",
    ],
)
def test_what_must_stay(source):
    assert zipped(source) == source


def test_conflicts_and_likely_duplicates_are_reported_and_kept():
    source = (
        "- Always squash commits on the release branch.\n- Never squash commits on the release branch.\n"
        "- Check each uploaded image for size, type and licence.\n"
        "- Check the licence, type and size of uploaded images.\n"
    )
    result = zip_skill(source)
    assert result.text == source
    assert [(note.kind, note.lines) for note in result.report.notes] == [("conflict", (1, 2)), ("duplicate", (3, 4))]
