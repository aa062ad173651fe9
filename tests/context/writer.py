"""A model that plans the places it is given, moves each section to one, and approves everything."""

import re

from scripted import ScriptedModel

API_RULES = "".join(f"- Handlers of version {number} return the envelope `Reply{number}`.\n" for number in range(30))
RELEASE_STEPS = "".join(f"{number}. Run `make stage{number}` and read its log.\n" for number in range(1, 30))
SOURCE = f"""# Shop

- Never commit secrets.

## API

See [the guide](guide.md).

{API_RULES}
## Release

{RELEASE_STEPS}"""
API = {"name": "api", "paths": ["api/**"], "description": "API code"}
RELEASE = {"name": "release", "paths": [], "description": "Use when releasing: tags and uploads."}
EVERYTHING = range(1, 500)


def part(name, prompt):
    """The text that a prompt quotes under this name."""
    return re.search(rf"=== {name} ===\n(.*?)\n=== END OF", prompt, re.S)[1]


class Mover(ScriptedModel):
    """`verdict` is laid over each verdict on a trigger, and `answers` over the answers by their schemas' names."""

    def __init__(self, topics=(API, RELEASE), change=lambda text: text, verdict=None, documents=(), **answers):
        super().__init__([])
        self.topics = list(topics)
        self.change = change
        self.verdict = verdict or {}
        self.documents = list(documents)
        self.answers = answers

    def ask(self, prompt, schema):
        self.prompts.append(prompt)
        kind = schema.__name__
        usual = {
            "Plan": lambda: {"places": self.topics, "documents": self.documents},
            "Repaired": lambda: {"edits": [], "spare": ""},
            "Audited": lambda: {"kept": " ".join(f"{n}:0" for n in EVERYTHING), "faults": [], "supported": "1-500"},
            "Triggers": lambda: self._triggers(prompt),
            "Descriptions": lambda: {"descriptions": []},
            "DescriptionsAudited": lambda: {"same": "1-500", "faults": []},
        }
        answer = usual[kind]() if kind in usual else self._rewrite(prompt)
        return schema.model_validate(answer | self.answers.get(kind, {}))

    def _triggers(self, prompt):
        approval = {"add_paths": [], "add_occasion": "", "covered": "1-500", "safe_bans": "1-500", "gaps": []}
        places = re.findall(r"^Place (\S+)", part("PLACES", prompt), re.M)
        return {"places": [{"place": name} | approval | self.verdict for name in places]}

    def _rewrite(self, prompt):
        """Each line of the source as a passage, in the file that has its heading's name, or else in the main one."""
        offered = re.findall(r"You may fill the file named (\S+),", prompt)
        files = {"": []}
        file = ""
        for line in part("SOURCE", prompt).split("\n"):
            text = re.sub(r"§\d+ ", "", line)
            if text.startswith("#"):
                file = next((name for name in offered if text.lstrip("# ").lower() in name), "")
            passage = {"units": ",".join(re.findall(r"§(\d+)", line)), "text": self.change(text)}
            files.setdefault(file, []).append(passage)
        main = files.pop("")
        moved = [{"name": name, "passages": passages} for name, passages in files.items()]
        return {"passages": main, "files": moved, "spare": "", "conflicts": [], "repeats": []}
