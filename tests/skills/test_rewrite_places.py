"""With a model: restored text gains no new force, and references to numbered sections still lead somewhere."""

import pytest
from scripted import ScriptedModel

from tersely import zip_skill
from tersely.skills import Options
from tersely.skills.assisted import parts

FLUFF = "Baking well is a craft that rewards patience, and it is the pride of any kitchen that practises it. " * 20
OVENS = f"""# Bakery

## Laws

- Keep the oven shut.

## News

The oven is on loan until `friday`.

## History

{FLUFF}
"""
MERGED = [("1", "# Bakery"), ("2", "## Laws"), ("3,5", "- Keep the borrowed oven shut.")]


class Approving(ScriptedModel):
    """It gives these rewrites in turn, repairs nothing, and approves everything."""

    def __init__(self, *rewrites):
        super().__init__([])
        self.rewrites = list(rewrites)

    def ask(self, prompt, schema):
        if schema.__name__ == "Audited":
            return schema(kept=" ".join(f"{unit}:0" for unit in range(1, 99)), faults=[], supported="1-99")
        if schema.__name__ == "Repaired":
            return schema(edits=[], spare="")
        return schema.model_validate(self.rewrites.pop(0))


def answer(passages, spare, moved=()):
    def written(pairs):
        return [{"units": units, "text": text} for units, text in pairs]

    files = [{"name": "more.md", "passages": written(moved)}] if moved else []
    return {"passages": written(passages), "spare": spare, "conflicts": [], "files": files}


def zipped(source, passages, spare, moved=()):
    options = Options(destinations={"more.md": "when baking"})
    return zip_skill(source, model=Approving(answer(passages, spare, moved)), options=options)


@pytest.mark.parametrize("news", ["## News", "### News"])
def test_text_from_another_section_is_restored_under_its_own_heading(news):
    source = OVENS.replace("## News\n\nThe oven is on loan until `friday`.\n\n", "")
    source = source.replace("## Laws", f"{news}\n\nThe oven is on loan until `friday`.\n\n## Laws")
    text = zipped(source, [("1", "# Bakery"), ("4", "## Laws"), MERGED[2]], "2,6-99").text
    assert text.endswith("oven shut.\n\n## News\n\nThe oven is on loan until `friday`.\n")


def test_text_that_is_restored_apart_stays_in_the_file_that_it_moved_to():
    result = zipped(OVENS, MERGED[:1], "4,6-99", moved=MERGED[1:])
    assert "friday" not in result.text
    assert result.moved[0].text.endswith("## News\n\nThe oven is on loan until `friday`.\n")


def test_text_is_restored_in_place_where_the_audit_approved_it():
    passages = [*MERGED[:2], ("3", "- Keep the oven shut."), ("", "## Kit"), ("5", "The oven is on loan.")]
    assert zipped(OVENS, passages, "4,6-99").text.endswith("## Kit\n\n**News:** The oven is on loan until `friday`.\n")


def numbered(sentence):
    return f"## 1. Dough\n\n{sentence}\n\n## 2.1 Proofing\n\nCover the bowl.\n\n## History\n\n{FLUFF}\n"


RISING = [("3", "## Rising"), ("4", "Cover the bowl.")]


@pytest.mark.parametrize(
    ("old", "new", "mended"),
    [
        ("Rest it (§2.1).", "Rest it (§2.1).", 'Rest it ("Rising").'),
        ("Rest it (§2.1).", "Rest it (2.1).", 'Rest it ("Rising").'),
        ("Rest it as in section 2.1.", "Rest it as in section 2.1.", 'Rest it as in "Rising".'),
        ("Rest it, see 2.1.", "Rest it, see 2.1.", 'Rest it, see "Rising".'),
    ],
)
def test_a_reference_names_the_new_heading(old, new, mended):
    assert mended in zipped(numbered(old), [("2", new), *RISING], "1,5-99").text


def test_a_reference_names_the_file_that_its_section_moved_to():
    result = zipped(numbered("Rest it (§2.1)."), [("2", "§2")], "1,5-99", moved=RISING)
    assert result.text == 'Rest it ("Rising" in `more.md`).\n'


def test_a_reference_that_still_works_is_left_alone():
    result = zipped(numbered("Rest it (§2.1)."), [("2", "§2"), ("3", "§3"), ("4", "§4")], "1,5-99")
    assert result.text.startswith("Rest it (§2.1).")
    assert "doubtful" not in [change.status for change in result.report.review]


@pytest.mark.parametrize(
    "sentence",
    [
        "Follow section 2.1 of the food code.",
        "Follow ISO 22000 §2.1.",
        "Read `flour.md`, above all §2.1.",
        "Use the usual ratio (2.1).",
        "Add 2.1 litres, as in §2.1.",
        "Follow §2.1-2.4.",
    ],
)
def test_what_may_be_no_reference_to_this_file_is_unchanged_and_doubtful(sentence):
    result = zipped(numbered(sentence), [("2", "§2"), *RISING], "1,5-99")
    assert result.text.startswith(sentence)
    assert result.report.review[0].status == "doubtful"
    assert "section 2.1" in result.report.review[0].note


def test_a_reference_is_mended_across_the_parts_of_a_long_file(monkeypatch):
    monkeypatch.setattr(parts, "PART_TOKENS", 600)
    source = f"## 1. Dough\n\nRest it (§2).\n\n{FLUFF}\n\n## 2. Proofing\n\nCover the bowl.\n\n{FLUFF}\n"
    model = Approving(answer([("2", "§2")], "1,3-99"), answer([("1", "## Rising"), ("2", "§2")], "3-99"))
    assert zip_skill(source, model=model).text.startswith('Rest it ("Rising").')


def test_a_reference_leads_to_both_halves_of_a_section_that_has_mostly_moved():
    source = numbered("Rest it (§2.1).").replace("Cover the bowl.", "Cover the bowl. Keep it warm. Wait a while.")
    result = zipped(source, [("2", "§2"), ("3", "§3"), ("4", "§4")], "1,7-99", moved=[("5", "§5"), ("6", "§6")])
    assert result.text.startswith("Rest it (§2.1 and `more.md`).")
