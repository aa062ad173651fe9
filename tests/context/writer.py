"""A model that plans the places it is given, moves each section to one, and approves everything."""

import re

from scripted import ScriptedModel

from tersely.skills.parse.contract import Contract

API_RULES = "".join(f"- Handlers of version {number} return the envelope `Reply{number}`.\n" for number in range(30))
RELEASE_STEPS = "".join(f"{number}. Run `make stage{number}` and read its log.\n" for number in range(1, 30))
SOURCE = f"""# Shop

- Never commit secrets.

## API

See [the guide](guide.md).

{API_RULES}
## Release

{RELEASE_STEPS}"""
API = {"name": "api", "paths": ["api/**"], "description": ""}
RELEASE = {"name": "release", "paths": [], "description": "Use when releasing: tags and uploads."}


class Mover(ScriptedModel):
    def __init__(self, topics=(API, RELEASE), source=SOURCE, change=lambda text: text):
        super().__init__([])
        self.topics = list(topics)
        self.units = Contract(source).units
        self.change = change

    def ask(self, prompt, schema):
        self.prompts.append(prompt)
        everything = range(1, 500)
        answers = {
            "Topics": {"places": self.topics},
            "Repaired": {"edits": [], "spare": ""},
            "Audited": {
                "kept": " ".join(f"{unit}:0" for unit in everything),
                "faults": [],
                "supported": " ".join(map(str, everything)),
            },
        }
        return schema.model_validate(answers.get(schema.__name__) or self._rewrite(prompt))

    def _rewrite(self, prompt):
        offered = re.findall(r"You may fill the file named (\S+),", prompt)
        files = {}
        for unit in self.units:
            block = unit.block
            section = block.text.lower() if block.level else "".join(block.titles[-1:])
            name = next((name for name in offered if section and section in name), "")
            text = f"§{unit.number}" if block.level else block.prefix + self.change(unit.text)
            files.setdefault(name, []).append({"units": str(unit.number), "text": text})
        main = files.pop("")
        moved = [{"name": name, "passages": passages} for name, passages in files.items()]
        return {"passages": main, "files": moved, "spare": "", "conflicts": []}
